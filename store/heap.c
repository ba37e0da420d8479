#include "store/heap.h"

#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "base/allocate.h"
#include "store/memory/slabs.h"

enum {
    REPORT_EVERY_BYTES = 64 * 1024,
    CACHED_BLOCKS = 62,
    CACHED_BYTES = 16 * 1024, /* Of each class, though at least two blocks. */
    CLASSES_RECLAIMED = 4,
};

/* A stack of free blocks. Half of it is exchanged with the slabs at a time. */
struct heap_cache {
    _Alignas(CACHE_LINE) uint32_t count;
    uint32_t limit;
    size_t size;
    void *blocks[CACHED_BLOCKS];
};

bool arena_open(struct arena *arena)
{
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    *arena = (struct arena){.machine_bytes = (int64_t)memory};
    if (!HEAP_STAYS_MAPPED)
        return true;
    /* Twice the memory leaves room for gaps between large blocks. */
    arena->slabs = slabs_open(2 * memory + 4 * GIB);
    arena->fixed_slabs = arena->slabs ? slabs_open(memory + 4 * GIB) : NULL;
    if (arena->slabs && !arena->fixed_slabs)
        pages_close(&arena->slabs->pages);
    return arena->fixed_slabs;
}

void arena_close(struct arena *arena)
{
    if (!HEAP_STAYS_MAPPED)
        return;
    pages_close(&arena->slabs->pages);
    pages_close(&arena->fixed_slabs->pages);
}

size_t arena_occupied_bytes(const struct arena *arena)
{
    if (!HEAP_STAYS_MAPPED)
        return 0;
    return CHUNK_BYTES * (PEEK(arena->slabs->pages.occupied_chunks) +
                          PEEK(arena->fixed_slabs->pages.occupied_chunks));
}

static void open_in(struct heap *heap, struct arena *arena, struct slabs *slabs)
{
    *heap = (struct heap){.slabs = slabs, .arena = arena};
    heap->caches = allocate_aligned(CLASS_COUNT * sizeof *heap->caches);
    for (unsigned number = 0; number < CLASS_COUNT; number++) {
        struct heap_cache *cache = &heap->caches[number];
        cache->size = slabs->sizes[number];
        cache->limit =
            LESSER(GREATER(CACHED_BYTES / (uint32_t)cache->size, 2U), (uint32_t)CACHED_BLOCKS);
    }
}

void heap_open(struct heap *heap, struct arena *arena)
{
    *heap = (struct heap){.arena = arena};
    if (!HEAP_STAYS_MAPPED)
        return;
    open_in(heap, arena, arena->slabs);
    heap->fixed = allocate_aligned(sizeof *heap->fixed);
    open_in(heap->fixed, arena, arena->fixed_slabs);
}

void heap_close(struct heap *heap)
{
    heap_report(heap);
    heap_flush(heap);
    free(heap->caches);
    if (heap->fixed) {
        heap_flush(heap->fixed);
        free(heap->fixed->caches);
        free(heap->fixed);
    }
    *heap = (struct heap){.arena = heap->arena};
}

struct heap heap_uncounted(const struct heap *counted)
{
    static struct arena unread;
    const struct heap *fixed = counted->fixed ? counted->fixed : counted;
    return (struct heap){.slabs = fixed->slabs, .caches = fixed->caches, .arena = &unread};
}

void heap_report(struct heap *heap)
{
    if (heap->fixed) {
        heap->unreported_bytes += heap->fixed->unreported_bytes;
        heap->fixed->unreported_bytes = 0;
    }
    if (heap->unreported_bytes == 0)
        return;
    struct arena *arena = heap->arena;
    int64_t used =
        heap->unreported_bytes +
        atomic_fetch_add_explicit(&arena->used_bytes, heap->unreported_bytes, memory_order_relaxed);
    heap->unreported_bytes = 0;
    if (used > atomic_load_explicit(&arena->peak_bytes, memory_order_relaxed))
        atomic_store_explicit(&arena->peak_bytes, used, memory_order_relaxed);
}

static ALWAYS_INLINE void count(struct heap *heap, int64_t bytes)
{
    heap->unreported_bytes += bytes;
    if (unlikely(heap->unreported_bytes > REPORT_EVERY_BYTES ||
                 heap->unreported_bytes < -REPORT_EVERY_BYTES))
        heap_report(heap);
}

static unsigned kind_of(const void *block)
{
    return PEEK(pages_of(block)->kinds[page_of(block)]);
}

/* Of a block in a slab. Any other has none below CLASS_COUNT. */
static unsigned class_of(const void *block)
{
    return (kind_of(block) & ~PAGE_DOOMED) - PAGE_SLAB;
}

size_t heap_block_size(const void *block)
{
    if (!HEAP_STAYS_MAPPED || !block)
        return block ? malloc_usable_size((void *)block) : 0;
    const struct slabs *slabs = slabs_of(block);
    return class_of(block) < CLASS_COUNT ? slabs->sizes[class_of(block)]
                                         : slabs->pages.map[page_of(block)].length * PAGE_BYTES;
}

size_t heap_size_for(const struct heap *heap, size_t size)
{
    if (!HEAP_STAYS_MAPPED)
        return size;
    return size <= SLAB_BLOCK_LIMIT ? heap->slabs->sizes[slabs_class_for(heap->slabs, size)]
                                    : (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

bool heap_is_doomed(const void *block)
{
    return !HEAP_STAYS_MAPPED || kind_of(block) & PAGE_DOOMED;
}

/* An uncounted block, or NULL. */
static void *take(struct heap *heap, size_t size, bool may_grow)
{
    struct slabs *slabs = heap->slabs;
    if (size > SLAB_BLOCK_LIMIT) {
        uint32_t first =
            pages_take(&slabs->pages, heap_size_for(heap, size) / PAGE_BYTES, PAGE_BLOCK, may_grow);
        return first ? page_address(&slabs->pages, first) : NULL;
    }
    unsigned class = slabs_class_for(slabs, size);
    struct heap_cache *cache = &heap->caches[class];
    if (cache->count == 0) {
        size_t wanted = cache->limit / 2;
        cache->count = (uint32_t)slabs_take(slabs, class, cache->blocks, wanted, may_grow);
        if (cache->count < wanted)
            memmove(cache->blocks, cache->blocks + wanted - cache->count,
                    cache->count * sizeof *cache->blocks);
    }
    return cache->count > 0 ? cache->blocks[--cache->count] : NULL;
}

static void give(void *block)
{
    if (!HEAP_STAYS_MAPPED)
        free(block);
    else if (class_of(block) < CLASS_COUNT)
        slabs_give(slabs_of(block), class_of(block), &block, 1);
    else
        pages_give(pages_of(block), page_of(block));
}

/* Gives back the blocks that have been in a cache longest. */
static NOINLINE void shed(struct heap *heap, unsigned class, uint32_t count)
{
    struct heap_cache *cache = &heap->caches[class];
    if (count == 0)
        return;
    slabs_give(heap->slabs, class, cache->blocks, count);
    cache->count -= count;
    memmove(cache->blocks, cache->blocks + count, cache->count * sizeof *cache->blocks);
}

static void *counted(struct heap *heap, void *block, size_t size)
{
    if (unlikely(!block))
        allocate_failed(size);
    count(heap, (int64_t)heap_block_size(block));
    return block;
}

static NOINLINE void *allocate_slowly(struct heap *heap, size_t size)
{
    return counted(heap, HEAP_STAYS_MAPPED ? take(heap, size, true) : allocate(size), size);
}

void *heap_allocate(struct heap *heap, size_t size)
{
    if (HEAP_STAYS_MAPPED && likely(size <= SLAB_BLOCK_LIMIT)) {
        struct heap_cache *cache = &heap->caches[slabs_class_for(heap->slabs, size)];
        if (likely(cache->count > 0)) {
            count(heap, (int64_t)cache->size);
            return cache->blocks[--cache->count];
        }
    }
    return allocate_slowly(heap, size);
}

void *heap_allocate_zeroed(struct heap *heap, size_t size)
{
    return memset(heap_allocate(heap, size), 0, size);
}

void *heap_allocate_dirty_lines(struct heap *heap, size_t size)
{
    size = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return HEAP_STAYS_MAPPED ? heap_allocate(heap, size)
                             : counted(heap, aligned_alloc(CACHE_LINE, size), size);
}

void *heap_allocate_lines(struct heap *heap, size_t size)
{
    return memset(heap_allocate_dirty_lines(heap, size), 0, size);
}

void *heap_reallocate(struct heap *heap, void *block, size_t size)
{
    /* A little slack is kept, so that a value that wavers at a class's edge isn't always copied. */
    size_t old_size = heap_block_size(block);
    if (HEAP_STAYS_MAPPED && block && size <= old_size &&
        heap_size_for(heap, size) >= old_size - old_size / 8)
        return block;
    void *moved = heap_allocate(heap, size);
    if (block)
        memcpy(moved, block, LESSER(size, old_size));
    heap_free(heap, block);
    return moved;
}

static NOINLINE void free_slowly(struct heap *heap, void *block)
{
    count(heap, -(int64_t)heap_block_size(block));
    give(block);
}

void heap_free(struct heap *heap, void *block)
{
    if (!block)
        return;
    /* A doomed block's mark puts it out of range, so that it isn't used again. */
    unsigned class = HEAP_STAYS_MAPPED ? kind_of(block) - PAGE_SLAB : CLASS_COUNT;
    if (unlikely(class >= CLASS_COUNT || slabs_of(block) != heap->slabs)) {
        free_slowly(heap, block);
        return;
    }
    struct heap_cache *cache = &heap->caches[class];
    if (unlikely(cache->count == cache->limit))
        shed(heap, class, cache->limit / 2);
    cache->blocks[cache->count++] = block;
    count(heap, -(int64_t)cache->size);
}

void arena_free(struct arena *arena, void *block)
{
    atomic_fetch_sub_explicit(&arena->used_bytes, (int64_t)heap_block_size(block),
                              memory_order_relaxed);
    give(block);
}

void heap_reclaim(struct heap *heap)
{
    for (unsigned i = 0; HEAP_STAYS_MAPPED && i < CLASSES_RECLAIMED; i++) {
        unsigned class = heap->next_reclaimed = (heap->next_reclaimed + 1) % CLASS_COUNT;
        shed(heap, class, heap->caches[class].count);
        shed(heap_fixed(heap), class, heap_fixed(heap)->caches[class].count);
    }
}

void heap_flush(struct heap *heap)
{
    for (unsigned class = 0; HEAP_STAYS_MAPPED && class < CLASS_COUNT; class ++)
        shed(heap, class, heap->caches[class].count);
}

void *heap_allocate_twin(struct heap *heap, const void *block, bool may_grow)
{
    size_t size = heap_block_size(block);
    if (HEAP_STAYS_MAPPED)
        return take(heap, size, may_grow);
    return size % CACHE_LINE == 0 ? aligned_alloc(CACHE_LINE, size) : malloc(size);
}

void heap_free_twin(void *block)
{
    give(block);
}
