#include "dataplane/command/command.h"

#include <assert.h>

#include "base/allocate.h"
#include "base/number.h"
#include "dataplane/client/user.h"

extern const struct command acl_commands[], bitmap_commands[], bloom_commands[], bus_commands[],
    cache_commands[], cluster_commands[], comparison_commands[], connection_commands[],
    cuckoo_commands[], expire_commands[], field_deadline_commands[], function_commands[],
    geo_commands[], hash_commands[], hyperloglog_commands[], introspection_commands[],
    key_commands[], list_commands[], observe_commands[], port_commands[], pubsub_commands[],
    replication_commands[], save_commands[], script_commands[], server_commands[], set_commands[],
    stream_commands[], string_commands[], transaction_commands[], wait_commands[], zset_commands[];

// clang-format off
const struct command_family command_families[] = {
    {"string", string_commands},
    {"string", comparison_commands},
    {"bitmap", bitmap_commands},
    {"hyperloglog", hyperloglog_commands},
    {"list", list_commands},
    {"hash", hash_commands},
    {"hash", field_deadline_commands},
    {"set", set_commands},
    {"sorted-set", zset_commands},
    {"geo", geo_commands},
    {"stream", stream_commands},
    {"bf", bloom_commands},
    {"cf", cuckoo_commands},
    {"generic", key_commands},
    {"generic", expire_commands},
    {"generic", wait_commands},
    {"cache", cache_commands},
    {"transactions", transaction_commands},
    {"pubsub", pubsub_commands},
    {"scripting", script_commands},
    {"scripting", function_commands},
    {"connection", connection_commands},
    {"server", server_commands},
    {"server", save_commands},
    {"server", introspection_commands},
    {"server", observe_commands},
    {"shunt", port_commands},
    {"shunt", bus_commands},
    {"server", acl_commands},
    {"server", replication_commands},
    {"cluster", cluster_commands},
    {0},
};
// clang-format on

enum { LOOKUP_BITS = 10 };

/* Open addressing, on a name's first eight bytes. */
static struct lookup {
    uint64_t prefix;
    const struct command *command;
    uint32_t size;
    bool
        prefix_decides; /* The name is up to eight letters, so no other bytes fold to its prefix. */
} lookups[1 << LOOKUP_BITS];

static ALWAYS_INLINE uint64_t folded_prefix(struct slice name)
{
    const uint8_t *at = (const uint8_t *)name.data;
    uint64_t prefix = 0;
    if (name.size == 3)
        prefix = at[0] | at[1] << 8 | at[2] << 16;
    else if (name.size >= 8)
        prefix = load_u64(at);
    else if (name.size >= 4)
        prefix = load_u32(at) | (uint64_t)load_u32(at + name.size - 4) << 8 * (name.size - 4);
    else if (name.size > 0)
        prefix = at[0] | at[name.size - 1] << 8 * (name.size - 1);
    return prefix | UINT64_MAX / 255 * ('a' - 'A');
}

static size_t first_slot(uint64_t prefix)
{
    return prefix * 0x9e3779b97f4a7c15 >> (64 - LOOKUP_BITS);
}

_Static_assert(sizeof(struct command) >= CACHE_LINE, "command_number() tells rows by their line");

const struct command *command_rows[COMMAND_LIMIT + 1];
uintptr_t command_first_line = UINTPTR_MAX;
uint16_t *command_numbers;

static void number_rows(void)
{
    size_t count = 0;
    for (const struct command_family *family = command_families; family->group; family++) {
        for (const struct command *command = family->commands; command->name; command++) {
            command_rows[count++] = command;
            for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
                command_rows[count++] = sub;
        }
    }
    assert(count <= COMMAND_LIMIT);
    uintptr_t last_line = 0;
    for (size_t i = 0; i < count; i++) {
        command_first_line = LESSER(command_first_line, (uintptr_t)command_rows[i] / CACHE_LINE);
        last_line = GREATER(last_line, (uintptr_t)command_rows[i] / CACHE_LINE);
    }
    command_numbers = allocate((last_line - command_first_line + 1) * sizeof *command_numbers);
    for (size_t i = 0; i < count; i++)
        command_numbers[(uintptr_t)command_rows[i] / CACHE_LINE - command_first_line] = (uint16_t)i;
}

__attribute__((constructor(COMMANDS_INDEXED))) static void index_commands(void)
{
    number_rows();
    for (const struct command_family *family = command_families; family->group; family++) {
        for (const struct command *command = family->commands; command->name; command++) {
            struct slice name = slice_of(command->name);
            assert(!command_find(name));
            size_t slot = first_slot(folded_prefix(name));
            while (lookups[slot].command)
                slot = (slot + 1) % LENGTH(lookups);
            lookups[slot] = (struct lookup){
                .prefix = folded_prefix(name),
                .command = command,
                .size = (uint32_t)name.size,
                .prefix_decides =
                    name.size <= 8 && strspn(name.data, "abcdefghijklmnopqrstuvwxyz") == name.size};
        }
    }
}

static NOINLINE const struct command *search(struct slice name, uint64_t prefix)
{
    for (size_t slot = first_slot(prefix);; slot = (slot + 1) % LENGTH(lookups)) {
        const struct lookup *lookup = &lookups[slot];
        if (!lookup->command || (lookup->prefix == prefix && lookup->size == name.size &&
                                 (lookup->prefix_decides || slice_is(name, lookup->command->name))))
            return lookup->command;
    }
}

const struct command *command_find(struct slice name)
{
    uint64_t prefix = folded_prefix(name);
    const struct lookup *first = &lookups[first_slot(prefix)];
    return likely(first->prefix == prefix && first->size == name.size && first->prefix_decides)
               ? first->command
               : search(name, prefix);
}

const struct command *command_find_subcommand(const struct command *parent, struct slice name)
{
    size_t skipped = strlen(parent->name) + 1;
    for (const struct command *command = parent->subcommands; command && command->name; command++) {
        if (slice_is(name, command->name + skipped))
            return command;
    }
    return NULL;
}

const struct command *command_find_by_full_name(struct slice name)
{
    const char *bar = memchr(name.data, '|', name.size);
    if (!bar)
        return command_find(name);
    const struct command *parent =
        command_find((struct slice){name.data, (size_t)(bar - name.data)});
    slice_advance(&name, (size_t)(bar + 1 - name.data));
    return parent ? command_find_subcommand(parent, name) : NULL;
}

const struct label command_category_labels[] = {
    {ACL_KEYSPACE, "@keyspace"},
    {ACL_READ, "@read"},
    {ACL_WRITE, "@write"},
    {ACL_SET, "@set"},
    {ACL_SORTEDSET, "@sortedset"},
    {ACL_LIST, "@list"},
    {ACL_HASH, "@hash"},
    {ACL_STRING, "@string"},
    {ACL_BITMAP, "@bitmap"},
    {ACL_HYPERLOGLOG, "@hyperloglog"},
    {ACL_GEO, "@geo"},
    {ACL_STREAM, "@stream"},
    {ACL_PUBSUB, "@pubsub"},
    {ACL_ADMIN, "@admin"},
    {ACL_FAST, "@fast"},
    {ACL_SLOW, "@slow"},
    {ACL_BLOCKING, "@blocking"},
    {ACL_DANGEROUS, "@dangerous"},
    {ACL_CONNECTION, "@connection"},
    {ACL_TRANSACTION, "@transaction"},
    {ACL_SCRIPTING, "@scripting"},
    {ACL_BLOOM, "@bloom"},
    {ACL_CUCKOO, "@cuckoo"},
    {0},
};

unsigned command_category_named(struct slice name)
{
    const struct label *label = command_category_labels;
    while (label->name && !slice_is(name, label->name + 1))
        label++;
    return label->bit;
}

unsigned command_categories(const struct command *command)
{
    unsigned flags = command->flags;
    return command->acl | (flags & WRITE ? ACL_WRITE : 0) |
           (flags & READONLY && !(command->acl & ACL_SCRIPTING) ? ACL_READ : 0) |
           (flags & (ADMIN | PRIVILEGED) ? ACL_ADMIN | ACL_DANGEROUS : 0) |
           (flags & BLOCKING ? ACL_BLOCKING : 0) | (flags & PUBSUB ? ACL_PUBSUB : 0) |
           (flags & FAST ? ACL_FAST : ACL_SLOW);
}

void command_each_key(const struct command *command, const struct request *request,
                      key_visitor *visit, void *context)
{
    struct key_range keys = command->finds_all_keys ? (struct key_range)NO_KEYS : command->keys;
    size_t last = keys.last < 0 ? request->count - (size_t)-keys.last : (size_t)keys.last;
    for (size_t position = (size_t)keys.first; position > 0 && position <= last;
         position += (size_t)keys.step)
        visit(context, position);

    size_t at = (size_t)command->key_count_at;
    int64_t count;
    if (at > 0 && number_parse_integer(request->args[at], &count) &&
        (uint64_t)count < request->count - at) {
        for (size_t i = 1; i <= (size_t)count; i++)
            visit(context, at + i);
    }
    if (command->find_keys)
        command->find_keys(request, visit, context);
}
