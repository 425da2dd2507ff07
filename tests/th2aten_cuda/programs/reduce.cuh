#pragma once

float total(const float* values, int n);
extern "C" int elsewhere(int);
