// Each CUDA thread that has to wait runs on a fiber. This switches from one fiber to another.
#pragma once

struct Context { void *resume, *stack, *frame; };

// Declaring every register as overwritten makes the compiler save those that its ABI wants kept,
// so one version serves Linux, macOS and Windows. Without noipa, g++ sees that it names no static
// variable, and keeps their values across a call in which other fibers change them.
#ifndef __clang__
__attribute__((noipa))
#endif
__attribute__((noinline)) static void switch_fiber(Context* from, const Context* to) {
#if defined(__x86_64__)
  asm volatile(
      "leaq 1f(%%rip), %%rax\n movq %%rax, (%0)\n movq %%rsp, 8(%0)\n movq %%rbp, 16(%0)\n"
      "movq 8(%1), %%rsp\n movq 16(%1), %%rbp\n jmpq *(%1)\n 1:"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
        "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
        "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
#elif defined(__aarch64__)
  register Context* x0 asm("x0") = from;
  register const Context* x1 asm("x1") = to;
  asm volatile(
      "adr x16, 1f\n mov x17, sp\n stp x16, x17, [x0]\n str x29, [x0, 16]\n"
      "ldp x16, x17, [x1]\n ldr x29, [x1, 16]\n mov sp, x17\n br x16\n 1:"
      : "+r"(x0), "+r"(x1)
      :
      : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
        "x16", "x17", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30",
        "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13",
        "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26",
        "v27", "v28", "v29", "v30", "v31", "memory", "cc");
#else
#error "kernels run on x86-64 and on 64-bit Arm"
#endif
}

// A context in which `function`, which must never return, starts on the stack below `top`.
static Context starting(void (*function)(), char* top) {
#if defined(__x86_64__)
  top -= 40;  // as after a call: a return address, and the 32 bytes that Windows leaves above it
  *(void**)top = nullptr;
#endif
  return {(void*)function, top, nullptr};
}
