/* A command's reply as a Lua value, read where it lies in its queue. The server wrote these bytes,
 * so they are well formed, and no command gives a big number or an attribute. */
#include <assert.h>

#include "dataplane/script/conversion.h"

struct reading {
    struct script_engine *engine;
    lua_State *lua;
    const struct chunk *chunk;
    const char *next;
};

/* The unread bytes of the first chunk that has any. */
static struct slice ahead(struct reading *reading)
{
    while (unlikely(reading->next == reading->chunk->end)) {
        reading->chunk = reading->chunk->next;
        reading->next = reading->chunk->start;
    }
    return (struct slice){reading->next, (size_t)(reading->chunk->end - reading->next)};
}

static void skip(struct reading *reading, size_t size, struct buffer *copy)
{
    while (size > 0) {
        struct slice part = ahead(reading);
        part.size = LESSER(part.size, size);
        if (copy)
            buffer_append(copy, part.data, part.size);
        reading->next += part.size;
        size -= part.size;
    }
}

/* A bulk string's body. Only one that straddles chunks is copied. */
static struct slice take_body(struct reading *reading, size_t size)
{
    struct slice body = ahead(reading);
    if (likely(body.size >= size)) {
        body.size = size;
        reading->next += size;
    } else {
        engine_need(reading->lua, size);
        reading->engine->scratch.size = 0;
        skip(reading, size, &reading->engine->scratch);
        body = buffer_slice(&reading->engine->scratch);
    }
    skip(reading, 2, NULL);
    return body;
}

static struct slice take_line(struct reading *reading)
{
    struct slice line = ahead(reading);
    const char *end = memchr(line.data, '\n', line.size);
    if (likely(end)) {
        reading->next = end + 1;
        return (struct slice){line.data, (size_t)(end - line.data) - 1};
    }
    struct buffer *copy = &reading->engine->scratch;
    copy->size = 0;
    do
        skip(reading, 1, copy);
    while (copy->data[copy->size - 1] != '\n');
    return (struct slice){copy->data, copy->size - 2};
}

static int64_t integer_in(struct slice text)
{
    int64_t value = 0;
    number_parse_integer(text, &value);
    return value;
}

/* Replaces the value on top with a table that has it as its one field. */
static void wrap(lua_State *lua, const char *field)
{
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, field);
}

static bool is_line_break(char byte)
{
    return byte == '\r' || byte == '\n';
}

void conversion_push_error(lua_State *lua, struct slice text)
{
    const char *space = memchr(text.data, ' ', text.size);
    struct slice code =
        space ? (struct slice){text.data, (size_t)(space - text.data) + 1} : SLICE("ERR ");
    slice_advance(&text, space ? code.size : 0);
    while (text.size > 0 && is_line_break(text.data[0]))
        slice_advance(&text, 1);
    while (text.size > 0 && is_line_break(text.data[text.size - 1]))
        text.size--;
    engine_push_slice(lua, code);
    engine_push_slice(lua, text);
    lua_concat(lua, 2);
    wrap(lua, "err");
}

static void push_value(struct reading *reading);

// NOLINTBEGIN(misc-no-recursion): only as deep as a command's reply.
static void push_aggregate(struct reading *reading, char type, int64_t count)
{
    lua_State *lua = reading->lua;
    luaL_checkstack(lua, 8, "the reply is nested too deeply");
    lua_createtable(lua, type == '*' ? (int)LESSER(count, (int64_t)1 << 24) : 0, 0);
    for (int64_t i = 1; i <= count; i++) {
        engine_pace(reading->engine, lua, 8);
        push_value(reading);
        if (type == '*') {
            lua_rawseti(lua, -2, (int)i);
            continue;
        }
        if (type == '%')
            push_value(reading);
        else
            lua_pushboolean(lua, true);
        lua_rawset(lua, -3);
    }
    if (type != '*')
        wrap(lua, type == '%' ? "map" : "set");
}

static void push_verbatim(lua_State *lua, struct slice body)
{
    lua_pushlstring(lua, body.data + 4, body.size - 4);
    wrap(lua, "string");
    lua_pushlstring(lua, body.data, 3);
    lua_setfield(lua, -2, "format");
    wrap(lua, "verbatim_string");
}

static void push_value(struct reading *reading)
{
    lua_State *lua = reading->lua;
    struct slice line = take_line(reading);
    char type = line.data[0];
    slice_advance(&line, 1);
    switch (type) {
    case ':':
        lua_pushnumber(lua, (double)integer_in(line));
        break;
    case '$':
    case '*':
    case '%':
    case '~':
        if (line.data[0] == '-')
            lua_pushboolean(lua, false);
        else if (type == '$')
            engine_push_slice(lua, take_body(reading, (size_t)integer_in(line)));
        else
            push_aggregate(reading, type, integer_in(line));
        break;
    case '+':
        engine_push_slice(lua, line);
        wrap(lua, "ok");
        break;
    case '-':
        conversion_push_error(lua, line);
        lua_pushboolean(lua, true);
        lua_setfield(lua, -2, FIELD_COUNTED);
        break;
    case ',':
        /* The CR that follows ends the number. */
        lua_pushnumber(lua, strtod(line.data, NULL));
        wrap(lua, "double");
        break;
    case '#':
        lua_pushboolean(lua, line.data[0] == 't');
        break;
    case '=':
        push_verbatim(lua, take_body(reading, (size_t)integer_in(line)));
        break;
    default:
        lua_pushnil(lua);
    }
}
// NOLINTEND(misc-no-recursion)

void conversion_push_reply(struct script_engine *engine, lua_State *lua)
{
    assert(engine->replies.size > 0);
    const struct chunk *head = engine->replies.head;
    push_value(&(struct reading){engine, lua, head, head->start});
}
