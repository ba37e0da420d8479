#include "store/list/cell.h"

static struct blob *reference_to(struct heap *heap, struct item item)
{
    return item.blob ? blob_hold(item.blob) : blob_copy(heap, item.bytes, item.bytes.size);
}

void cell_write_long(char *out, struct heap *heap, struct item item)
{
    size_t size = item.bytes.size;
    if (item_is_large(item)) {
        struct blob *blob = reference_to(heap, item);
        out[0] = out[CELL_BLOB_SIZE - 1] = (char)CELL_BLOB;
        cell_set_blob(out, blob);
    } else {
        out[0] = out[size + 3] = (char)(CELL_LONG + (size >> 8));
        out[1] = out[size + 2] = (char)size;
        memcpy(out + 2, item.bytes.data, size);
    }
}

bool cells_have_blob(const char *start, const char *end)
{
    while (start < end && !cell_item(start).blob)
        start = cell_after(start);
    return start < end;
}

size_t cells_release(const char *start, const char *end)
{
    size_t released = 0;
    for (; start < end; start = cell_after(start)) {
        struct blob *blob = cell_item(start).blob;
        if (blob) {
            blob_release(blob);
            released++;
        }
    }
    return released;
}

/* The start of the `most`th match from the end, or of the first if there are fewer. */
static const char *earliest_from_tail(const char *start, const char *end, struct slice unwanted,
                                      size_t most)
{
    const char *earliest = end;
    while (end > start && most > 0) {
        end = cell_before(end);
        if (slice_equal(cell_item(end).bytes, unwanted)) {
            earliest = end;
            most--;
        }
    }
    return earliest;
}

size_t cells_remove(char *start, size_t *size, struct slice unwanted, enum side side, size_t most)
{
    const char *end = start + *size;
    const char *at = side == SIDE_TAIL ? earliest_from_tail(start, end, unwanted, most) : start;
    /* The cells from `kept` up to `at` stay, and belong `gap` bytes earlier. */
    const char *kept = at;
    size_t removed = 0, gap = 0;
    for (const char *next; at < end && removed < most; at = next) {
        next = cell_after(at);
        if (!slice_equal(cell_item(at).bytes, unwanted))
            continue;
        cells_release(at, next);
        if (gap > 0)
            memmove((char *)kept - gap, kept, (size_t)(at - kept));
        gap += (size_t)(next - at);
        kept = next;
        removed++;
    }
    if (gap > 0)
        memmove((char *)kept - gap, kept, (size_t)(end - kept));
    *size -= gap;
    return removed;
}
