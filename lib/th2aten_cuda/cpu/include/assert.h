// checked.h has defined assert. The C library's would end the process.
