# The PCI path, in QEMU's software emulation. It takes minutes, so it is no part of `make test`.

.PHONY: setup-nic test-nic
setup-nic: setup
	@tools/setup.sh tests/nic/packages.txt
	@tests/nic/kernel.sh build/guest-kernel

test-nic: all setup-nic build/tests/nic/faults.so ## Test PCI devices in QEMU. ARGS go to pytest
	$(ISOLATED) $(PYTHON) -m pytest tests/nic --timeout 900 $(ARGS)

build/tests/nic/faults.so: tests/nic/faults.c | setup
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) -D_GNU_SOURCE -O1 -Wall -Wextra -Werror -shared -fPIC $< -o $@ \
		$$(pkg-config --cflags libdpdk | sed 's/-I/-isystem /g') -lrte_ethdev
