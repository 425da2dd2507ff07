#pragma once

float total(const float* values, int n);
__device__ int scaled_elsewhere(int);
extern __constant__ int factor;
extern "C" int elsewhere(int);
