// All of torch that an extension's host code sees on the CPU. It is precompiled.
#include <ATen/AccumulateType.h>
#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>
#include <ATen/ceil_div.h>
#include <torch/extension.h>

#include "th2aten_registry.h"
