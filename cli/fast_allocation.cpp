// Gives the program mimalloc's heap, which makes a search a sixth faster. The library leaves its
// users' heap alone. mimalloc's own `new` may abort where memory runs out, instead of throwing.

#include <mimalloc.h>

#include <new>

namespace {

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

}  // namespace

void* operator new(std::size_t size) { return or_throw(mi_malloc(size)); }
void* operator new[](std::size_t size) { return or_throw(mi_malloc(size)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return or_throw(mi_malloc_aligned(size, static_cast<std::size_t>(alignment)));
}

void operator delete(void* block) noexcept { mi_free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { mi_free(block); }
void operator delete[](void* block) noexcept { mi_free(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { mi_free(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { mi_free(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  mi_free(block);
}
