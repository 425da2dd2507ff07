// What a program is told of its device: an H100's limits, under a name that says what it is.
#pragma once
#include <stddef.h>

enum cudaComputeMode {
  cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited, cudaComputeModeExclusiveProcess,
};

// A field, its value, and the attribute that asks for it. CUDA 13 has dropped some of these fields.
#define HOST_PROPERTIES(X) \
  X(int, major, 9, ComputeCapabilityMajor) X(int, minor, 0, ComputeCapabilityMinor) \
  X(int, multiProcessorCount, 132, MultiProcessorCount) X(int, warpSize, 32, WarpSize) \
  X(int, maxThreadsPerBlock, 1024, MaxThreadsPerBlock) \
  X(int, maxThreadsPerMultiProcessor, 2048, MaxThreadsPerMultiProcessor) \
  X(int, maxBlocksPerMultiProcessor, 32, MaxBlocksPerMultiprocessor) \
  X(int, regsPerBlock, 65536, MaxRegistersPerBlock) \
  X(int, regsPerMultiprocessor, 65536, MaxRegistersPerMultiprocessor) \
  X(size_t, sharedMemPerBlock, 49152, MaxSharedMemoryPerBlock) \
  X(size_t, sharedMemPerBlockOptin, 232448, MaxSharedMemoryPerBlockOptin) \
  X(size_t, sharedMemPerMultiprocessor, 233472, MaxSharedMemoryPerMultiprocessor) \
  X(size_t, reservedSharedMemPerBlock, 1024, ReservedSharedMemoryPerBlock) \
  X(size_t, totalConstMem, 65536, TotalConstantMemory) X(size_t, memPitch, 2147483647, MaxPitch) \
  X(int, l2CacheSize, 52428800, L2CacheSize) X(int, memoryBusWidth, 5120, GlobalMemoryBusWidth) \
  X(int, persistingL2CacheMaxSize, 0, MaxPersistingL2CacheSize) \
  X(int, accessPolicyMaxWindowSize, 0, MaxAccessPolicyWindowSize) \
  X(int, clockRate, 1980000, ClockRate) X(int, memoryClockRate, 2619000, MemoryClockRate) \
  X(int, singleToDoublePrecisionPerfRatio, 2, SingleToDoublePrecisionPerfRatio) \
  X(int, computeMode, cudaComputeModeDefault, ComputeMode) X(int, integrated, 0, Integrated) \
  X(int, kernelExecTimeoutEnabled, 0, KernelExecTimeout) X(int, ECCEnabled, 1, EccEnabled) \
  X(int, deviceOverlap, 1, GpuOverlap) X(int, asyncEngineCount, 3, AsyncEngineCount) \
  X(int, concurrentKernels, 1, ConcurrentKernels) X(int, canMapHostMemory, 1, CanMapHostMemory) \
  X(int, streamPrioritiesSupported, 1, StreamPrioritiesSupported) \
  X(int, unifiedAddressing, 1, UnifiedAddressing) X(int, managedMemory, 1, ManagedMemory) \
  X(int, concurrentManagedAccess, 1, ConcurrentManagedAccess) \
  X(int, pageableMemoryAccess, 0, PageableMemoryAccess) \
  X(int, directManagedMemAccessFromHost, 0, DirectManagedMemAccessFromHost) \
  X(int, hostNativeAtomicSupported, 0, HostNativeAtomicSupported) \
  X(int, hostRegisterSupported, 1, HostRegisterSupported) \
  X(int, memoryPoolsSupported, 1, MemoryPoolsSupported) \
  X(int, globalL1CacheSupported, 1, GlobalL1CacheSupported) \
  X(int, localL1CacheSupported, 1, LocalL1CacheSupported) \
  X(int, computePreemptionSupported, 1, ComputePreemptionSupported) \
  X(int, cooperativeLaunch, 0, CooperativeLaunch) X(int, clusterLaunch, 0, ClusterLaunch) \
  X(int, cooperativeMultiDeviceLaunch, 0, CooperativeMultiDeviceLaunch) \
  X(int, isMultiGpuBoard, 0, IsMultiGpuBoard) X(int, multiGpuBoardGroupID, 0, MultiGpuBoardGroupID) \
  X(int, pciBusID, 0, PciBusId) X(int, pciDeviceID, 0, PciDeviceId) X(int, pciDomainID, 0, PciDomainId) \
  X(int, tccDriver, 0, TccDriver) X(size_t, textureAlignment, 512, TextureAlignment) \
  X(size_t, texturePitchAlignment, 32, TexturePitchAlignment) \
  X(size_t, surfaceAlignment, 512, SurfaceAlignment) X(int, maxTexture1D, 0, MaxTexture1DWidth)

struct cudaDeviceProp {
  char name[256];
  struct { char bytes[16]; } uuid;
  size_t totalGlobalMem;
  int maxThreadsDim[3], maxGridSize[3];
  int maxTexture2D[2], maxTexture3D[3], maxTexture1DLayered[2], maxTexture2DLayered[3];
#define HOST_FIELD(type, field, value, attribute) type field;
  HOST_PROPERTIES(HOST_FIELD)
#undef HOST_FIELD
};

enum cudaDeviceAttr {
  cudaDevAttrMaxBlockDimX, cudaDevAttrMaxBlockDimY, cudaDevAttrMaxBlockDimZ,
  cudaDevAttrMaxGridDimX, cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimZ,
#define HOST_ATTRIBUTE(type, field, value, attribute) cudaDevAttr##attribute,
  HOST_PROPERTIES(HOST_ATTRIBUTE)
#undef HOST_ATTRIBUTE
};

struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA, maxDynamicSharedSizeBytes;
};
