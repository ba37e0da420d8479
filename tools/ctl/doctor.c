/* Checks the machine against a configuration, with no server needed. */
#include <linux/magic.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/allocate.h"
#include "base/host.h"
#include "base/interfaces.h"
#include "base/pci.h"
#include "control/config/directive.h"
#include "dataplane/channel/channel.h"
#include "tools/ctl/report.h"
#include "tools/ctl/text.h"

#define PACKAGED_CONFIG "/etc/shunt/shunt.conf"

enum verdict { FINE, ADVICE, FAULT };

struct doctor {
    const struct config *config;
    const struct network_settings *network;
    bool has_device;
    struct pci_device device;
    const char *check;
    enum verdict worst;
    cJSON *findings;
};

/* What follows the first "; " is the remedy. */
PRINTF(3, 4) static void find(struct doctor *doctor, enum verdict verdict, const char *format, ...)
{
    static const char *const verdicts[] = {"ok", "advice", "fault"};
    char text[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *end = strstr(text, "; ");
    cJSON *row = report_row(doctor->findings);
    report_text(row, "check", slice_of(doctor->check));
    report_text(row, "result", slice_of(verdicts[verdict]));
    report_text(row, "finding", (struct slice){text, end ? (size_t)(end - text) : strlen(text)});
    report_text(row, "remedy", slice_of(end && verdict != FINE ? end + 2 : ""));
    doctor->worst = GREATER(doctor->worst, verdict);
}

static void check_driver(struct doctor *doctor)
{
    const struct nic *nic = &doctor->network->nic;
    const struct pci_device *device = &doctor->device;
    struct buffer why = {0};
    if (nic->kind == NIC_TAP)
        find(doctor, access("/dev/net/tun", R_OK | W_OK) == 0 ? ADVICE : FAULT,
             "a TAP needs /dev/net/tun, and goes through the kernel; for speed, choose a port from "
             "\"shuntctl nic list\"");
    else if (nic->kind == NIC_AF_XDP && !interface_is_spare(nic->name, &why))
        find(doctor, FAULT, "%s", why.data);
    else if (nic->kind != NIC_PCI)
        find(doctor, FINE, "%s needs no binding", nic->name);
    else if (!doctor->has_device)
        find(doctor, FAULT, "there is no network device at %s; see \"shuntctl nic list\"",
             nic->name);
    else if (device->is_mellanox)
        find(doctor, strncmp(device->driver, "mlx", 3) == 0 ? FINE : FAULT,
             "%s is Mellanox's, and needs its kernel driver; run \"shuntctl nic unbind %s\"",
             nic->name, nic->name);
    else
        find(doctor, strstr(device->driver, "vfio") || strstr(device->driver, "uio") ? FINE : FAULT,
             "%s is bound to %s; run \"shuntctl nic bind %s\"", nic->name,
             device->driver[0] ? device->driver : "no driver", nic->name);
    buffer_free(&why);
}

static void check_iommu(struct doctor *doctor)
{
    const struct pci_device *device = &doctor->device;
    if (!doctor->has_device || device->is_mellanox)
        find(doctor, FINE, "this port needs none");
    else if (device->is_unguarded || strstr(device->driver, "uio"))
        find(doctor, ADVICE,
             "the NIC can write any memory, and the server needs root; where there "
             "is an IOMMU, turn it on");
    else if (!device->iommu_group[0])
        find(doctor, FAULT, "%s isn't behind an IOMMU; " PCI_IOMMU_REMEDY, device->address);
    else
        find(doctor, FINE, "%s is in group %s", device->address, device->iommu_group);
}

/* A little over what the port's pools take. */
static size_t frame_bytes(const struct network_settings *network)
{
    return (32 + (size_t)network->cores.count * (network->mtu > 1500 ? 68 : 28)) * MIB;
}

static void check_hugepages(struct doctor *doctor)
{
    struct buffer why = {0};
    size_t needed = frame_bytes(doctor->network);
    if (!doctor->has_device)
        find(doctor, FINE, "this port needs none reserved");
    else if (host_has_hugepages("nr", needed, doctor->device.numa_node, &why))
        find(doctor, FINE, "at least %s are reserved", BYTES(needed));
    else
        find(doctor, FAULT, "the port %s", why.data);
    buffer_free(&why);

    const char *path = "/sys/kernel/mm/transparent_hugepage/enabled";
    char modes[64] = "[never]";
    host_read(modes, sizeof modes, "%s", path);
    if (strstr(modes, "[never]"))
        find(doctor, ADVICE,
             "transparent huge pages are off, which slows the store; run \"echo "
             "madvise > %s\"",
             path);
}

static void check_numa(struct doctor *doctor)
{
    const struct cpu_list *cores = &doctor->network->cores;
    int node = doctor->has_device ? doctor->device.numa_node : -1;
    char near[256];
    for (unsigned i = 0; node >= 0 && i < cores->count; i++) {
        if (!host_cpu_is_on_node(cores->cpus[i], node) &&
            host_cpus_of_node(node, near, sizeof near)) {
            find(doctor, ADVICE, "CPU %u is not on the NIC's node, %d; choose \"cores\" from %s",
                 cores->cpus[i], node, near);
            return;
        }
    }
    find(doctor, FINE, node >= 0 ? "the cores are on the NIC's node" : "the port has no node");
}

/* The file holds ranges, such as "0-3,8". */
static bool is_listed(const char *file, unsigned cpu)
{
    char list[1024] = "";
    host_read(list, sizeof list, "/sys/devices/system/cpu/%s", file);
    for (char *next = list; *next >= '0' && *next <= '9'; next += *next == ',') {
        unsigned long first = strtoul(next, &next, 10);
        unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;
        if (first <= cpu && cpu <= last)
            return true;
    }
    return false;
}

static void check_cpus(struct doctor *doctor)
{
    const struct cpu_list *cores = &doctor->network->cores;
    struct buffer all = {0};
    directive_format(directive_find(SLICE("cores")), doctor->config, &all);
    cpu_set_t seen = {0};
    int absent = -1, shared = -1, repeated = -1, slowed = -1;
    for (unsigned i = 0; i < cores->count; i++) {
        unsigned cpu = cores->cpus[i];
        char governor[32] = "performance";
        host_read(governor, sizeof governor,
                  "/sys/devices/system/cpu/cpu%u/cpufreq/scaling_governor", cpu);
        absent = is_listed("online", cpu) ? absent : (int)cpu;
        shared = is_listed("isolated", cpu) ? shared : (int)cpu;
        repeated = CPU_ISSET(cpu, &seen) ? (int)cpu : repeated;
        slowed = strcmp(governor, "performance") == 0 ? slowed : (int)cpu;
        CPU_SET(cpu, &seen);
    }
    if (absent >= 0)
        find(doctor, FAULT, "CPU %d isn't online; choose \"cores\" from \"lscpu\"", absent);
    else if (repeated >= 0)
        find(doctor, ADVICE, "CPU %d has two cores; name each CPU once in \"cores\"", repeated);
    else if (shared >= 0)
        find(doctor, ADVICE,
             "the kernel runs other work on CPU %d; boot with \"isolcpus=%s "
             "nohz_full=%s\", and leave CPU 0 to the host",
             shared, all.data, all.data);
    else
        find(doctor, FINE, "CPUs %s are isolated", all.data);
    if (slowed >= 0)
        find(doctor, ADVICE,
             "CPU %d may be slowed to save power; run \"cpupower frequency-set -g "
             "performance\"",
             slowed);
    buffer_free(&all);
}

static void check_limits(struct doctor *doctor)
{
    enum { FILES_NEEDED = 1024 };
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (doctor->has_device && !host_may_lock(frame_bytes(doctor->network)))
        find(doctor, FAULT,
             "this user may not lock %s; raise \"ulimit -l\", or use the systemd unit",
             BYTES(frame_bytes(doctor->network)));
    else if (files.rlim_cur < FILES_NEEDED)
        find(doctor, ADVICE, "only %lu files may be open; run \"ulimit -n %d\"",
             (unsigned long)files.rlim_cur, FILES_NEEDED);
    else
        find(doctor, FINE, "locked memory and open files suffice");

    int64_t maxmemory = doctor->config->settings.maxmemory;
    int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    if (maxmemory == 0 || maxmemory > installed / 10 * 9)
        find(doctor, ADVICE,
             "the data may outgrow the machine's %s; set \"maxmemory\" to at most %s",
             BYTES(installed), BYTES((double)installed * 0.8));
}

static void check_disk(struct doctor *doctor)
{
    const struct config *config = doctor->config;
    struct statfs disk;
    if (statfs(config->dir, &disk) != 0 || access(config->dir, W_OK) != 0)
        find(doctor, FAULT, "can't write dir %s: %m; create it for the server's user", config->dir);
    else if (disk.f_type == TMPFS_MAGIC)
        find(doctor, ADVICE, "dir %s is in memory, and won't outlast a reboot; put it on a disk",
             config->dir);
    else
        find(doctor,
             (double)disk.f_bavail * (double)disk.f_frsize <
                     3.0 * (double)config->settings.maxmemory
                 ? ADVICE
                 : FINE,
             "dir %s has %s free; leave three times maxmemory, for the AOF, its rewrite and a dump",
             config->dir, BYTES(disk.f_bavail * (size_t)disk.f_frsize));

    size_t needed = (size_t)doctor->network->cores.count * 2 * CHANNEL_LOG_BYTES;
    if (statfs(config->channel_dir, &disk) != 0 || disk.f_type != TMPFS_MAGIC)
        find(doctor, FAULT, "channel-dir %s isn't a tmpfs; name one, such as /dev/shm",
             config->channel_dir);
    else if (disk.f_blocks > 0 && disk.f_blocks * (size_t)disk.f_frsize < needed)
        find(doctor, FAULT, "channel-dir %s is too small; remount it with a size of at least %s",
             config->channel_dir, BYTES(needed));
}

static void check_management(struct doctor *doctor)
{
    const struct nic *nic = &doctor->network->nic;
    struct buffer name = {0};
    if (interface_find_management(nic->kind == NIC_AF_XDP ? nic->name : "", &name))
        find(doctor, FINE, "the kernel keeps %s", name.data);
    else if (doctor->config->settings.start.is_clustered)
        find(doctor, nic->kind == NIC_TAP ? ADVICE : FAULT,
             "the kernel has no interface with an address, so control can't reach etcd or other "
             "nodes; keep a second port for it");
    else
        find(doctor, ADVICE,
             "the kernel has no interface with an address, so control can't reach a "
             "primary, or be reached for metrics; keep a second port for it");
    buffer_free(&name);
}

static const struct {
    const char *name;
    void (*run)(struct doctor *doctor);
} checks[] = {
    {"driver", check_driver},       {"iommu", check_iommu},
    {"hugepages", check_hugepages}, {"numa", check_numa},
    {"cpus", check_cpus},           {"limits", check_limits},
    {"disk", check_disk},           {"management", check_management},
};

/* The caller frees it. */
static struct config *read_config(const struct ctl *ctl)
{
    struct config *config = allocate(sizeof *config);
    config_init(config);
    const char *file = ctl->count ? ctl->args[0] : PACKAGED_CONFIG;
    bool good = (!ctl->count && access(file, F_OK) != 0) || config_read_file(config, file);
    for (const struct ctl_option *option = ctl->subcommand->options; option->name; option++) {
        const char *value = ctl_option(ctl, option->name);
        struct buffer why = {0};
        if (value &&
            !directive_set(directive_find(slice_of(option->name)), config, slice_of(value), &why))
            ctl_exit(CTL_USAGE, "--%s: %s", option->name, why.data);
    }
    if (!good || !config_finish(config))
        ctl_exit(CTL_FAILED, "the server wouldn't start with this configuration");
    return config;
}

static void print_findings(cJSON *findings)
{
    for (const cJSON *row = findings->child; row; row = row->next) {
        const cJSON *check = row->child, *result = check->next, *finding = result->next;
        printf("%-7s %-11s %s\n", result->valuestring, check->valuestring, finding->valuestring);
        if (finding->next->valuestring[0])
            printf("%17s-> %s\n", "", finding->next->valuestring);
    }
    cJSON_Delete(findings);
}

static enum ctl_status examine(struct ctl *ctl)
{
    struct config *config = read_config(ctl);
    struct doctor doctor = {config, &config->settings.start.network,
                            .findings = cJSON_CreateArray()};
    doctor.has_device = doctor.network->nic.kind == NIC_PCI &&
                        pci_describe(doctor.network->nic.name, &doctor.device) &&
                        doctor.device.is_network;
    for (size_t i = 0; i < LENGTH(checks); i++) {
        doctor.check = checks[i].name;
        checks[i].run(&doctor);
    }
    if (ctl->json)
        report_print(ctl, doctor.findings, "");
    else
        print_findings(doctor.findings);
    free(config);
    return doctor.worst == FAULT ? CTL_FAILED : CTL_OK;
}

// clang-format off
const struct subcommand doctor_subcommands[] = {
    {"doctor", examine, "[FILE]", 0, 1, "Checks this machine against a config file.",
     OPTIONS({"nic", "NIC", "In place of the file's."},
             {"cores", "LIST", "In place of the file's."},
             {"dir", "DIR", "In place of the file's."})},
    {0},
};
// clang-format on
