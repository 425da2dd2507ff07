// __nv_bfloat16 for host code.
#pragma once
#include "cuda_fp16.h"
#include "../../cpu/include/cuda_bf16.h"
