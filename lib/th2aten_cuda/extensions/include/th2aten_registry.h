// Comes before every file of an extension. TORCH_LIBRARY registers ops while a library is loaded,
// where an error ends the process, and can never take them back. Here it only lists them, and
// registry.py asks for the rest.
#pragma once
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#ifdef TH2ATEN_EXTENSION_NAME  // after an edit torch adds a number to the name, which only a module needs
#undef TORCH_EXTENSION_NAME
#define TORCH_EXTENSION_NAME TH2ATEN_EXTENSION_NAME
#endif

#ifdef _WIN32
#define TH2ATEN_EXPORT extern "C" __declspec(dllexport) inline
#else
#define TH2ATEN_EXPORT extern "C" __attribute__((used, visibility("default"))) inline
#pragma GCC visibility push(hidden)
#endif

namespace torch::detail {

struct ListedLibrary {
  Library::Kind kind;
  void (*fill)(Library&);
  const char* name;
  std::optional<c10::DispatchKey> key;
  const char* file;
  uint32_t line;
};
inline auto& listed_libraries() { static auto* all = new std::vector<ListedLibrary>; return *all; }
inline auto& open_libraries() { static auto* all = new std::vector<std::unique_ptr<Library>>; return *all; }

struct ListsLibrary {
  ListsLibrary(Library::Kind kind, void (*fill)(Library&), const char* name, std::optional<c10::DispatchKey> key,
               const char* file, uint32_t line) {
    listed_libraries().push_back({kind, fill, name, key, file, line});
  }
};

inline c10::DispatchKey on_the_cpu(c10::DispatchKey key) {
  using Key = c10::DispatchKey;
  return key == Key::CUDA ? Key::CPU : key == Key::AutogradCUDA ? Key::AutogradCPU
         : key == Key::AutocastCUDA ? Key::AutocastCPU : key;
}

struct NoWarnings : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace torch::detail

#ifndef _WIN32
#pragma GCC visibility pop
#endif
#define TorchLibraryInit ListsLibrary

// The namespace of the library with this number if it defines ops, "" if not, and null past the last.
TH2ATEN_EXPORT const char* th2aten_namespace(size_t number) {
  auto& all = torch::detail::listed_libraries();
  return number >= all.size() ? nullptr : all[number].kind == torch::Library::IMPL ? "" : all[number].name;
}

TH2ATEN_EXPORT void th2aten_unregister() {
  auto& dispatcher = c10::Dispatcher::singleton();
  for (auto& op : dispatcher.getAllOpNames())  // Python may hold a handle to it, so its entry must stay
    for (auto& each : torch::detail::listed_libraries())
      if (each.kind != torch::Library::IMPL && op.getNamespace() == each.name)
        new c10::RegistrationHandleRAII(dispatcher.registerName(op));
  for (auto& open = torch::detail::open_libraries(); !open.empty();) open.pop_back();
}

// Gives null, or why torch refuses. With `cuda_is_cpu`, a kernel for CUDA takes the CPU's place.
TH2ATEN_EXPORT const char* th2aten_register(bool cuda_is_cpu) {
  using namespace torch::detail;
  static std::string refusal;
  NoWarnings no_warnings;
  try {
    for (int turn = 0; turn < 3; turn++) {
      for (auto each : listed_libraries()) {
        bool moves = cuda_is_cpu && each.key && on_the_cpu(*each.key) != *each.key;
        if (turn != (moves ? 2 : each.kind == torch::Library::IMPL)) continue;
        std::optional<c10::WarningUtils::WarningHandlerGuard> quietly;
        if (moves) each.key = on_the_cpu(*each.key), quietly.emplace(&no_warnings);
        open_libraries().push_back(std::make_unique<torch::Library>(each.kind, each.name, each.key, each.file, each.line));
        each.fill(*open_libraries().back());
      }
    }
    return nullptr;
  } catch (const std::exception& error) {
    refusal = error.what();
  }
  th2aten_unregister();
  return refusal.c_str();
}
