/* What sysfs says of a PCI device. */
#pragma once

#include <stdbool.h>

#define PCI_FOLDER "/sys/bus/pci/devices"

enum { PCI_TEXT_LIMIT = 64 };

/* Text is empty where the device has no such thing. */
struct pci_device {
    char address[PCI_TEXT_LIMIT];
    bool is_network;
    bool is_mellanox; /* Its kernel driver shares it with DPDK. */
    unsigned vendor, model;
    int numa_node; /* Or -1. */
    char driver[PCI_TEXT_LIMIT], iommu_group[PCI_TEXT_LIMIT];
    char group_file[2 * PCI_TEXT_LIMIT]; /* In /dev/vfio. */
    bool is_unguarded;                   /* Its group is only vfio's stand-in for one. */
};

/* False if there is none at that address. */
bool pci_describe(const char *address, struct pci_device *device);

#define PCI_IOMMU_REMEDY                                                                    \
    "enable VT-d or AMD-Vi in the firmware and boot with intel_iommu=on, or, in a virtual " \
    "machine that has none, run \"modprobe vfio enable_unsafe_noiommu_mode=1\""
