// All that <torch/extension.h> has, by names for which emulated.py has no stand-in. It is precompiled.
#include <torch/csrc/api/include/torch/all.h>
#include <torch/python.h>

#include "th2aten_aten.h"
