// What a kernel can use of this header, NVRTC or th2aten_prelude.h has.
