#pragma once

namespace host {

// How an access is made. Three are atomics: an atomicCAS, one by 1, and one on floats.
// PIECES + n is a copy in pieces of n bytes.
enum AccessKind { NORMAL, VOLATILE, ATOMIC_CAS, ATOMIC_INCREMENT, ATOMIC_FLOAT, BULK, PIECES };

}  // namespace host
