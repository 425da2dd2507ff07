// Linked with an extension for the CPU: the tensors whose addresses its host code has taken, and
// the way that an exception of Python's takes through it.
#include <ATen/core/TensorBase.h>
#include <cuda_runtime_api.h>
#include <pybind11/pybind11.h>

#include <mutex>

#define EXPORT extern "C" __attribute__((visibility("default")))

struct Extent { long long begin, size, dtype, launch; };  // as in runtime.py
struct Noted {
  Extent extent;
  c10::weak_intrusive_ptr<c10::StorageImpl> storage;
  c10::intrusive_ptr<c10::StorageImpl> held;  // until the next launch: on a GPU a temporary lasts so long too
};

static const size_t MOST = 4096;
static std::mutex lock;
static auto& noted = *new std::vector<Noted>;
static long long launches;
static thread_local PyObject* raised;

namespace host {

void note(const at::TensorBase& x) {
  if (!x.defined() || !x.has_storage() || !x.is_cpu() || !x.numel()) return;
  long long elements = 1;
  for (int d = 0; d < x.dim(); d++) elements += (x.size(d) - 1) * x.stride(d);
  Extent extent = {(long long)x.const_data_ptr(), elements * x.element_size(), int(x.scalar_type()), launches};
  auto storage = c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(x.storage().unsafeGetStorageImpl());
  std::vector<Noted> dropped;  // after the lock, since a storage may need Python to go
  std::lock_guard guard(lock);
  for (size_t k = noted.size(); k--;) {
    if ((noted[k].extent.begin != extent.begin || noted[k].extent.size != extent.size) && (k || noted.size() < MOST)) continue;
    dropped.push_back(noted[k]), noted.erase(noted.begin() + k);
  }
  noted.push_back({extent, c10::weak_intrusive_ptr<c10::StorageImpl>(storage), storage});
}

void raise(const std::string& what) { throw std::runtime_error(what); }

void check(cudaError_t error) {
  if (error) raise(std::string("CUDA error: ") + cudaGetErrorString(error));
}

}  // namespace host

// Lists those that are alive, and holds them. There is room for MOST.
EXPORT int host_tensors(Extent* list) {
  std::lock_guard guard(lock);
  int count = 0;
  for (Noted& each : noted) {
    if (!(each.held = each.storage.lock())) continue;
    long long begin = (long long)each.held->data();  // resize_ may have moved it
    if (begin <= each.extent.begin && each.extent.begin + each.extent.size <= begin + (long long)each.held->nbytes())
      list[count++] = each.extent;
  }
  return count;
}

EXPORT void host_release_tensors(bool launched) {
  std::vector<c10::intrusive_ptr<c10::StorageImpl>> dropped;
  std::lock_guard guard(lock);
  launches += launched;
  for (Noted& each : noted)
    if (each.extent.launch < launches) dropped.push_back(std::move(each.held));
  noted.erase(std::remove_if(noted.begin(), noted.end(), [](Noted& each) { return each.storage.expired(); }), noted.end());
}

EXPORT void host_will_raise(PyObject* error) { Py_INCREF(raised = error); }

extern void (*host_raise)();
__attribute__((constructor(102))) static void start() {
  host_raise = [] {
    pybind11::gil_scoped_acquire python;
    PyErr_SetObject((PyObject*)Py_TYPE(raised), raised), Py_DECREF(raised);
    throw pybind11::error_already_set();
  };
}
