"""What a compiler said, put so that it points at the user's own line."""


class CompileError(RuntimeError):
    """A kernel did not compile. `log` holds all that the compiler said."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


def compile_error(title: str, source: str, log: str) -> CompileError:
    return CompileError(f"{title} did not compile:\n{log}", log)
