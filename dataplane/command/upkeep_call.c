#include "dataplane/command/upkeep_call.h"

#include "dataplane/command/pause.h"
#include "dataplane/command/saving.h"

bool upkeep_may_delete(struct worker *worker)
{
    return !worker->loading && !worker_is_replica(worker) &&
           !worker->settings.replication.holds_writes && !pause_holds_writes(worker) &&
           !mail_is_congested(worker) && !saving_holds_writes(worker) &&
           !journal_error(&worker->journal) && journal_admits(&worker->journal);
}

void upkeep_begin_call(struct call *call)
{
    call->logging = journal_readers(&call->worker->journal);
}
