# End-to-end runs beyond `make test-e2e`.

.PHONY: test-threads soak-differential soak-cores
test: test-threads
soak: soak-differential soak-cores

THREADED := tests/e2e/test_blocking.py tests/e2e/test_pubsub.py tests/e2e/test_transactions.py \
	tests/e2e/test_client_commands.py tests/e2e/test_expiry.py tests/e2e/test_tracking.py \
	tests/e2e/test_observation.py tests/e2e/test_acl.py::test_changes_reach_clients_on_every_core_at_once \
	tests/e2e/test_leases.py::test_racing_cores_never_serve_what_was_deleted_before_the_read_began \
	tests/e2e/test_leases.py::test_holders_that_die_are_replaced_one_after_another \
	tests/e2e/test_hot_and_big_keys.py::test_the_list_follows_every_change \
	tests/e2e/test_hot_and_big_keys.py::test_the_ten_hottest_of_a_zipf_load_are_in_the_reported_twenty \
	tests/e2e/test_aof_rewrite.py::test_appendonly_turns_on_and_off_under_load \
	tests/e2e/test_memory.py::test_values_that_change_while_they_are_moved_stay_right \
	tests/e2e/test_memory.py::test_a_large_value_that_is_being_sent_survives_a_pass \
	tests/e2e/test_snapshots.py::test_transfers_across_shards_add_up_in_real_redis \
	tests/e2e/test_snapshots.py::test_every_type_and_size_is_saved_as_it_was_before_a_change \
	tests/e2e/test_snapshots.py::test_bgsave_flushall_exec_and_a_blocked_client_all_meet \
	tests/e2e/test_replication.py::test_shunt_to_shunt \
	tests/e2e/test_replication.py::test_wait_counts_only_replicas_that_have_the_write \
	tests/e2e/test_atomicity.py

# Under TSan the tests are bound by the CPUs.
test-threads: WORKERS = 2
test-threads: setup ## Run the tests in which cores meet, under TSan
	@$(BUILD_MK) SANITIZE=thread programs
	SHUNT_BIN=$(CURDIR)/build/thread/bin $(PYTEST_IN_PARALLEL) $(THREADED)

# These soaks mostly wait, for DPDK to start or for a timeout, so several servers share them. Each has
# its own namespace and its own seed, which is new each time unless SHUNT_SEED gives the first.
SOAK_SERVERS ?= 4
for_each_soak_server = first=$${SHUNT_SEED:-$$(date +%s)}; \
	seq $$first $$((first + $(SOAK_SERVERS) - 1)) | xargs -P $(SOAK_SERVERS) -I{} \
	env SHUNT_SEED={} $1 $(ISOLATED) $(PYTHON) -m pytest $2

# Half in each protocol.
SOAK_COMMANDS ?= 10000000
soak-differential: all
	@tools/compare/peers.sh build/peers
	$(call for_each_soak_server,SHUNT_ORACLE=$(CURDIR)/build/peers/redis-7.2/bin/redis-server \
		SHUNT_DIFFERENTIAL_COMMANDS=$$(($(SOAK_COMMANDS) / 2 / $(SOAK_SERVERS))), \
		tests/e2e/test_differential.py -k everything)

soak-cores: setup
	@$(BUILD_MK) $(CHECKED) build/address-undefined/tests/sim/cores_test
	SHUNT_CORE_SEEDS=3000 $(ISOLATED) build/address-undefined/tests/sim/cores_test

.PHONY: soak-example
soak: soak-example
soak-example: all ## Run the SQLite example whole: 500 readers, and 100,000 races
	SHUNT_EXAMPLE_OPTIONS="--seed $${SHUNT_SEED:-$$(date +%s)}" \
		$(ISOLATED) $(PYTHON) -m pytest -s tests/e2e/test_example.py --timeout 3600

.PHONY: soak-kills soak-power-cuts
soak: soak-kills soak-power-cuts
SOAK_KILL_ROUNDS ?= 1000

soak-kills: all
	$(call for_each_soak_server,SHUNT_KILL_ROUNDS=$$(($(SOAK_KILL_ROUNDS) / $(SOAK_SERVERS))), \
		tests/e2e/test_crashes.py -k kills_through)

soak-power-cuts: all
	$(call for_each_soak_server,SHUNT_STEP_STRIDE=1, \
		tests/e2e/test_crashes.py -k 'each_step or power_cut')

.PHONY: soak-replication
soak: soak-replication
soak-replication: all
	SHUNT_SEED=$${SHUNT_SEED:-$$(date +%s)} \
		$(ISOLATED) $(PYTHON) -m pytest tests/e2e/soak_replication.py

.PHONY: soak-cluster
soak: soak-cluster
SOAK_FAULT_ROUNDS ?= 60
soak-cluster: all ## Kill, freeze and partition a cluster's nodes and etcd, with one replica and with two
	export SHUNT_SEED=$${SHUNT_SEED:-$$(date +%s)} SHUNT_FAULT_ROUNDS=$(SOAK_FAULT_ROUNDS); \
	for replicas in 1 2; do \
		SHUNT_FAULT_REPLICAS=$$replicas SHUNT_FAULT_SHARDS=$$((4 - replicas)) \
			$(ISOLATED) $(PYTHON) -m pytest tests/e2e/test_cluster_faults.py -k one_writer || exit; \
	done

.PHONY: soak-moves
soak: soak-moves
soak-moves: all ## Move a million keys in one slot and values of 256 MB, and kill at every stage
	SHUNT_MOVED_KEYS=1000000 SHUNT_MOVED_MB=256 SHUNT_STAGES=all \
		$(ISOLATED) $(PYTHON) -m pytest tests/e2e/test_cluster_move*.py --timeout 900

.PHONY: soak-memif
soak: soak-memif
soak-memif: all
	SHUNT_MEMIF_KILLS=500 $(ISOLATED) $(PYTHON) -m pytest tests/e2e/test_memif.py -k under_load \
		--timeout 1800
