/* A live screen of each core's work. */
#include <curses.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "control/stats/info_text.h"
#include "tools/ctl/activity.h"
#include "tools/ctl/report.h"
#include "tools/ctl/text.h"

enum { FIRST_CORE_LINE = 7 };

static const char *text_percent(char out[static TEXT_NUMBER_LIMIT], double ratio)
{
    snprintf(out, TEXT_NUMBER_LIMIT, "%.0f%%", ratio * 100);
    return out;
}

/* Those at the end go first when the screen is narrow. All fit in 80 columns. */
static const struct column {
    const char *heading, *name;
    size_t offset;
    const char *(*format)(char out[static TEXT_NUMBER_LIMIT], double value);
    int width;
} core_columns[] = {
#define AT(field) offsetof(struct core_activity, field)
    {"LOAD", "load_ratio", AT(load_ratio), text_percent, 5},
    {"CMD/S", "commands_per_second", AT(commands), text_count, 7},
    {"P50", "p50_us", AT(p50_us), text_duration, 7},
    {"P99", "p99_us", AT(p99_us), text_duration, 7},
    {"HIT", "hit_ratio", AT(hit_ratio), text_percent, 5},
    {"KEYS", "keys", AT(keys), text_count, 7},
    {"RX/S", "frames_received_per_second", AT(frames_received), text_count, 7},
    {"TX/S", "frames_sent_per_second", AT(frames_sent), text_count, 7},
    {"DROP/S", "frames_dropped_per_second", AT(frames_dropped), text_count, 7},
    {"LOG", "log_ring_ratio", AT(log_ring_ratio), text_percent, 5},
    {"QUEUED", "queued_bytes", AT(queued_bytes), text_bytes, 8},
#undef AT
};

static double value_in(const struct core_activity *core, const struct column *column)
{
    return *(const double *)((const char *)core + column->offset);
}

static void put_line(int line, const char *text)
{
    mvaddnstr(line, 0, text, COLS);
}

/* The heading, if `core` is NULL. Width to spare goes to a bar of the load. */
static void draw_core(int line, const char *label, const struct core_activity *core)
{
    char room[TEXT_NUMBER_LIMIT];
    struct buffer text = {0};
    buffer_printf(&text, "%4s", label);
    for (const struct column *column = core_columns;
         column < core_columns + LENGTH(core_columns) && (int)text.size + column->width <= COLS;
         column++)
        buffer_printf(&text, "%*s", column->width,
                      !core                        ? column->heading
                      : value_in(core, column) < 0 ? "-"
                                                   : column->format(room, value_in(core, column)));
    int spare = COLS - (int)text.size - 4;
    for (int i = 0; core && spare >= 10 && i <= spare + 1; i++)
        buffer_printf(&text, "%s",
                      i == 0                                  ? " ["
                      : i > spare                             ? "]"
                      : i <= lround(core->load_ratio * spare) ? "|"
                                                              : " ");
    buffer_printf(&text, "%*s", core ? 0 : GREATER(COLS - (int)text.size, 0), "");
    put_line(line, text.data);
    buffer_free(&text);
}

#define NUMBER(name) info_figure(info, name)
#define AS(format, value) format((char[TEXT_NUMBER_LIMIT]){0}, value)
#define WORD(name) SLICE_PRINT(info_find(info, name), 20)

static void draw_summary(struct slice info, const struct activity *activity)
{
    char line[256];
    snprintf(line, sizeof line, "Shunt %.*s  %.*s  port %.0f on %.*s  up %s%s",
             WORD("shunt_version"), WORD("role"), NUMBER("tcp_port"), WORD("port_driver"),
             AS(text_duration, NUMBER("uptime_in_seconds") * 1e6),
             NUMBER("loading") ? "  LOADING" : "");
    put_line(0, line);
    snprintf(line, sizeof line, "Memory   %s of %s, %s resident, %.*s",
             AS(text_bytes, NUMBER("used_memory")),
             NUMBER("maxmemory") ? AS(text_bytes, NUMBER("maxmemory")) : "no limit",
             AS(text_bytes, NUMBER("used_memory_rss")), WORD("maxmemory_policy"));
    put_line(1, line);
    snprintf(line, sizeof line, "Keys     %s/s evicted, %s/s expired",
             AS(text_count, activity->evictions), AS(text_count, activity->expirations));
    put_line(2, line);
    snprintf(line, sizeof line, "Clients  %.0f, %.0f blocked; %s/s in, %s/s out, %s errors/s",
             NUMBER("connected_clients"), NUMBER("blocked_clients"),
             AS(text_bytes, activity->input_bytes), AS(text_bytes, activity->output_bytes),
             AS(text_count, activity->errors));
    put_line(3, line);
}

/* Returns the first core that it showed. */
static int draw(struct slice info, const struct activity *activity, int first)
{
    int room = GREATER(LINES - FIRST_CORE_LINE - 1, 1), count = (int)activity->core_count;
    first = GREATER(LESSER(first, count - room), 0);
    erase();
    draw_summary(info, activity);
    attron(A_REVERSE);
    draw_core(FIRST_CORE_LINE - 2, "CORE", NULL);
    attroff(A_REVERSE);
    draw_core(FIRST_CORE_LINE - 1, "all", &activity->all);
    for (int i = first; i < LESSER(count, first + room); i++)
        draw_core(FIRST_CORE_LINE + i - first, AS(text_count, i), &activity->cores[i]);
    if (LINES > FIRST_CORE_LINE + 1)
        put_line(LINES - 1, count > room ? "q quits; the arrow keys show more cores" : "q quits");
    refresh();
    return first;
}

/* So that a complaint is printed where it stays. */
static void leave_screen(void)
{
    endwin();
}

static void watch(struct session *session, struct reading *readings, uint64_t interval_us)
{
    if (!newterm(NULL, stdout, stdin))
        ctl_exit(CTL_FAILED, "TERM names no terminal that is known; use --json");
    ctl_before_exit = leave_screen;
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    struct activity activity;
    int first = 0, key = 0;
    for (unsigned turn = 1; key != 'q'; turn++) {
        struct reading *latest = &readings[turn % 2];
        reading_take(latest, session);
        activity_between(&activity, &readings[(turn + 1) % 2], latest);
        for (uint64_t now_us;
             key != 'q' && (now_us = clock_monotonic_us()) < latest->at_us + interval_us;) {
            first = draw(buffer_slice(&latest->info), &activity, first);
            timeout((int)((latest->at_us + interval_us - now_us) / 1000) + 1);
            key = getch();
            first += (key == KEY_DOWN) - (key == KEY_UP);
        }
    }
    endwin();
}

static cJSON *describe(const struct activity *activity, struct slice info)
{
    cJSON *report = cJSON_CreateObject();
    report_number(report, "used_memory_bytes", NUMBER("used_memory"));
    report_number(report, "commands_per_second", round(activity->all.commands));
    cJSON *rows = cJSON_AddArrayToObject(report, "cores");
    for (unsigned i = 0; i < activity->core_count; i++) {
        cJSON *row = report_row(rows);
        report_number(row, "core", i);
        for (size_t j = 0; j < LENGTH(core_columns); j++) {
            double value = value_in(&activity->cores[i], &core_columns[j]);
            if (value < 0)
                cJSON_AddNullToObject(row, core_columns[j].name);
            else
                report_number(row, core_columns[j].name, round(value * 1000) / 1000);
        }
    }
    return report;
}

static enum ctl_status top(struct ctl *ctl)
{
    uint64_t interval_us = (uint64_t)ctl_option_number(ctl, "interval", 50, 3600000, 1000) * 1000;
    bool is_live = !ctl->json && isatty(STDOUT_FILENO) && isatty(STDIN_FILENO);
    struct session session = session_open(ctl);
    struct reading readings[2] = {0};
    reading_take(&readings[0], &session);
    clock_sleep_us(is_live ? LESSER(interval_us, (uint64_t)200000) : interval_us);
    if (is_live) {
        watch(&session, readings, interval_us);
    } else {
        struct activity activity;
        reading_take(&readings[1], &session);
        activity_between(&activity, &readings[0], &readings[1]);
        report_print(ctl, describe(&activity, buffer_slice(&readings[1].info)), "");
    }
    buffer_free(&readings[0].info);
    buffer_free(&readings[1].info);
    session_close(&session);
    return CTL_OK;
}

// clang-format off
const struct subcommand top_subcommands[] = {
    {"top", top, "", 0, 0, "Shows each core's work live, or once to a pipe.",
     OPTIONS({"interval", "MS", "Between readings; 1000 by default."})},
    {0},
};
// clang-format on
