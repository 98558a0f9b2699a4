// Gives the program mimalloc's heap, which makes a search a sixth faster. The library leaves its
// users' heap alone. mimalloc's own `new` may abort where memory runs out, instead of throwing.
//
// mimalloc hands out a page's blocks in turn, so most have left the processor's cache. Each thread
// therefore keeps the small blocks that it freed last, and reuses those first.

#include <mimalloc.h>

#include <array>
#include <new>
#include <utility>

namespace {

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

/// mimalloc rounds sizes up to a multiple of this, so such sizes can share their blocks.
constexpr std::size_t word = sizeof(void*);
constexpr std::size_t max_kept_size = 512;
constexpr int max_kept_blocks = 256;

struct FreeBlock {
  FreeBlock* next = nullptr;
};
struct FreeList {
  FreeBlock* first = nullptr;
  int count = 0;
};

[[gnu::tls_model("local-exec")]] thread_local std::array<FreeList, max_kept_size / word + 1> lists;

FreeList& list_for(std::size_t size) { return lists[(size + word - 1) / word]; }

/// Frees a thread's blocks when it ends, and leaves its lists as if they were full.
struct ListOwner {
  ~ListOwner() {
    for (FreeList& list : lists) {
      while (list.first != nullptr) mi_free(std::exchange(list.first, list.first->next));
      list.count = max_kept_blocks;
    }
  }
};

void* allocate(std::size_t size) {
  if (size > max_kept_size || list_for(size).first == nullptr) return or_throw(mi_malloc(size));
  FreeList& list = list_for(size);
  --list.count;
  return std::exchange(list.first, list.first->next);
}

void release(void* block, std::size_t size) {
  if (block == nullptr || size > max_kept_size || list_for(size).count == max_kept_blocks)
    return mi_free(block);
  thread_local const ListOwner owner;
  FreeList& list = list_for(size);
  ++list.count;
  list.first = new (block) FreeBlock{list.first};
}

}  // namespace

void* operator new(std::size_t size) { return allocate(size); }
void* operator new[](std::size_t size) { return or_throw(mi_malloc(size)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return or_throw(mi_malloc_aligned(size, static_cast<std::size_t>(alignment)));
}

void operator delete(void* block) noexcept { mi_free(block); }
void operator delete(void* block, std::size_t size) noexcept { release(block, size); }
void operator delete[](void* block) noexcept { mi_free(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { mi_free(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { mi_free(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  mi_free(block);
}
