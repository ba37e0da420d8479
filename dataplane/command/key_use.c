#include "dataplane/command/key_use.h"

#include <assert.h>

#include "base/words.h"
#include "dataplane/client/user.h"

enum {
    LOOKED_AT = USE_RO,
    READ = USE_RO | USE_ACCESS,
    CHANGED_AND_READ = USE_RW | USE_ACCESS | USE_UPDATE,
    TAKEN_FROM = USE_RW | USE_ACCESS | USE_DELETE,
    REPLACED = USE_OW | USE_UPDATE,
};

/* A command that isn't here reads its keys if it is READONLY, and otherwise needs everything. */
static const struct {
    unsigned first, others; /* Zero for the same as the first. */
    const char *commands;
} exceptions[] = {
    {LOOKED_AT, 0,
     "exists hexists hlen hstrlen llen memory|usage object|encoding object|freq object|idletime "
     "object|refcount scard sismember strlen touch type watch xlen zcard"},
    {READ, 0, "xreadgroup eval_ro evalsha_ro fcall_ro"},
    {USE_RW | USE_ACCESS, 0, "pfcount"},
    {USE_RW | USE_DELETE, 0,
     "hdel lrem ltrim srem xautoclaim xdel xdelex xgroup|delconsumer xgroup|destroy xtrim zrem "
     "zremrangebylex zremrangebyrank zremrangebyscore"},
    {USE_RW | USE_INSERT, 0,
     "append hsetnx linsert lpush lpushx pfadd rpush rpushx sadd xgroup|create "
     "xgroup|createconsumer"},
    {USE_RW | USE_UPDATE, 0,
     "expire expireat geoadd hexpire hexpireat hmset hpersist hpexpire hpexpireat hset hsetex lset "
     "persist pexpire pexpireat setrange xack xadd xclaim xgroup|setid xsetid zadd"},
    {USE_RW | USE_UPDATE | USE_DELETE, 0, "xackdel"},
    {TAKEN_FROM, 0,
     "blmpop blpop brpop bzmpop bzpopmax bzpopmin delex delifeq getdel hgetdel lmpop lpop migrate "
     "rpop spop zmpop zpopmax zpopmin"},
    {TAKEN_FROM, USE_RW | USE_INSERT, "blmove brpoplpush lmove rpoplpush smove"},
    {TAKEN_FROM, REPLACED, "rename"},
    {TAKEN_FROM, USE_OW | USE_INSERT, "renamenx"},
    {USE_RM | USE_DELETE, 0, "del unlink"},
    {USE_OW | USE_INSERT, 0, "msetnx setnx"},
    {REPLACED, 0,
     "cache.absent cache.release cache.renew cache.set mset msetex psetex restore restore-asking "
     "setex"},
    {REPLACED, READ,
     "bitop geosearchstore sdiffstore sunionstore zdiffstore zinterstore zrangestore zunionstore"},
    {USE_RW | USE_UPDATE, READ, "sinterstore"},
    {USE_RW | USE_ACCESS | USE_INSERT, READ, "pfmerge"},
    {READ, REPLACED, "copy georadius georadiusbymember sort"},
    {USE_NOT_KEY, 0, "spublish ssubscribe sunsubscribe"},
};

static struct {
    uint16_t first, others;
} uses[COMMAND_LIMIT];

__attribute__((constructor(COMMANDS_INDEXED + 1))) static void index_uses(void)
{
    struct buffer name = {0};
    for (size_t i = 0; i < LENGTH(exceptions); i++) {
        for (struct slice names = slice_of(exceptions[i].commands);
             words_next(&names, &name) == WORD_FOUND; name.size = 0) {
            const struct command *command = command_find_by_full_name(buffer_slice(&name));
            assert(command);
            uses[command_number(command)].first = (uint16_t)exceptions[i].first;
            uses[command_number(command)].others =
                (uint16_t)(exceptions[i].others ? exceptions[i].others : exceptions[i].first);
        }
    }
    buffer_free(&name);
}

/* SET shows the old value, or something about it, only if it is asked to. */
static unsigned use_of_set(const struct request *request)
{
    for (size_t i = 3; i < request->count; i++) {
        struct slice arg = request->args[i];
        if (slice_is(arg, "get") || (arg.size > 2 && strncasecmp(arg.data, "if", 2) == 0))
            return CHANGED_AND_READ;
    }
    return REPLACED;
}

static unsigned use_of_bitfield(const struct request *request)
{
    for (size_t i = 2; i < request->count;) {
        if (slice_is(request->args[i], "get") && i + 2 < request->count)
            i += 3;
        else if (slice_is(request->args[i], "overflow") && i + 1 < request->count)
            i += 2;
        else
            return CHANGED_AND_READ;
    }
    return READ;
}

unsigned key_use_of(const struct command *command, const struct request *request, size_t position)
{
    if (request && strcmp(command->name, "set") == 0)
        return use_of_set(request);
    if (request && strcmp(command->name, "bitfield") == 0)
        return use_of_bitfield(request);
    size_t number = command_number(command);
    if (!uses[number].first)
        return command->flags & READONLY ? READ : CHANGED_AND_READ;
    return !request || position == (size_t)command->keys.first ? uses[number].first
                                                               : uses[number].others;
}
