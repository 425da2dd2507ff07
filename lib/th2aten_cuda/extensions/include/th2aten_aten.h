// What the host code of most .cu files needs of torch. It is precompiled, and quick to build on.
#include <ATen/AccumulateType.h>
#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>
#include <ATen/ceil_div.h>
#include <torch/types.h>
#include <torch/version.h>

#include <iostream>

#include "th2aten_registry.h"
