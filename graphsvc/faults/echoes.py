"""What a stopped job prints that is no fault: echoes of a failure, and endings from outside."""

from dataclasses import dataclass

from graphsvc.faults.spec import Wording


@dataclass(frozen=True, slots=True)
class Echo:
    """A pattern's group `host` or `rank` is the peer that the line names, and `nic` the rail."""

    name: str
    patterns: tuple[str, ...]
    signals: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Ending:
    """A job that ends so raises no incident, unless it had failed before."""

    name: str  # also the scheduler's status, if it has one for this
    says: Wording
    patterns: tuple[str, ...]
    restarts: bool = True  # its owner would want it to go on


# The network gave up on a peer. The fault is at one of the two ends, or between them.
NO_ANSWER = Echo(
    "no_answer",
    (
        r"Got completion from peer (?P<host>[\w.:-]+)\S*<.*with (?:error |status=(?:\w+\()?)12\b"
        r"(?:.*\bhca (?P<nic>[\w.-]+))?",
        r"Got completion with error 12\b",
        r"Unreachable remote",
        r"Unresponsive (?:receiver|remote)",
        r"onnect to (?P<host>[\w.-]+)<\d+> .*(?:No route to host|timed out)",
        r"Transport retry count exceeded",
    ),
)
PEER_GONE = Echo(
    "peer_gone",
    (
        r"Connection closed by remote peer (?P<host>[\w.:-]+)\S*<",
        r"Connection (?:closed|reset) by peer \[(?P<host>[\w.:]+)\]",
        r"Read error \[(?P<host>[\w.:]+)\]",
        r"Call to (?:recv from|send to) (?P<host>[\w.:-]+)<",
        r"onnect to (?P<host>[\w.-]+)<\d+> .*(?:refused|abort)",
        r"Got completion from peer (?P<host>[\w.:-]+)\S*<"
        r".*with (?:error |status=(?:\w+\()?)1[01]\b",
        r"jax_worker/replica:0/task:(?P<rank>\d+)(?:$| heartbeat timeout)",
        r"stopped sending heartbeats\):(?:\\n| )*/job:jax_worker/replica:0/task:(?P<rank>\d+)",
        r"Got completion ",
        r"NET/OFI Request .* completed with error",
        r"remote process exited",
        r"ncclRemoteError",
        r"Connection (?:closed|reset) by (?:remote|peer)",
        r"Connection was likely closed",
        r"ailed to recv, got 0 bytes",
        r"Broken pipe",
        r"Socket closed",
        r"RendezvousConnectionError",
        r"RendezvousClosedError",
        r"stopped sending heartbeats",
        r"JAX distributed service detected fatal errors",
        r"CoordinationService/",
        r"Horovod has been shut down",
    ),
)
TIMED_OUT = Echo(
    "timed_out",
    (
        r"Watchdog caught collective operation timeout",
        r"communicator was aborted",
        r"Timed out waiting \d+ms for (?:send|recv)",
        r"wait timeout after \d+ms",
        r"Application timeout caused pair closure",
        r"Socket Timeout",
        r"Termination timeout for ",
        r"Error: RPC call to \w+ timed out",
    ),
)
TOLD_TO_STOP = Echo(
    "told_to_stop",
    (
        r"Received (?:Signals\.\w+|\d+) death signal",
        r"SignalException: ",
        r"\*\*\* STEP \S+ (?:ON \S+ )?CANCELLED AT",
        r"KeyboardInterrupt",
        r"is killed by signal: Terminated",
        r"\*\*\* SIGTERM ",
    ),
    # Slurm can be asked to send SIGUSR1 or SIGUSR2 ahead of the time limit.
    signals=("SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGUSR2"),
)
# It passes on an error whose reason stands on another line.
RELAYED = Echo(
    "relayed",
    (
        r"ChildFailedError",
        r"CalledProcessError",
        r"ProcessRaisedException",
        r"ProcessExitedException",
        r"CheckpointException",
        r"BackendCompilerFailed",
        r"Error: Caught \w+ in (?:DataLoader worker|pin memory|replica)",
        r"NCCL error",
        r"NCCL Error",
        r"NCCL failure",
        r"nccl(?:System|Internal|UnhandledCuda)Error: ",
        r"ncclInvalidUsage: ",
        r"communicator encountered a fatal error",
        r"RayTaskError",
        r"ActorDiedError",
        r"RayActorError",
        r"WorkerCrashedError",
        r"TrainingFailedError",
        r"WorkerGroupError",
        r"Horovod detected that one or more processes",
        r"Error: (?:mpirun failed with exit code|Executor failed)",
        r"Engine(?:Dead|Generate)Error",
        r"Engine (?:core initialization failed|process failed to start)",
        r"WorkerProc initialization failed",
    ),
)
ECHOES = (NO_ANSWER, TIMED_OUT, TOLD_TO_STOP, PEER_GONE, RELAYED)  # the first that fits

TIME_LIMIT = Ending(
    "timeout",
    ("it reached its time limit", "它达到了时间上限"),
    (
        r"CANCELLED AT \S+ DUE TO TIME LIMIT",
        r"PBS: job killed: walltime",
        r"TERM_RUNLIMIT",
        r"this job is timed-out",
    ),
)
PREEMPTED = Ending(
    "requeued",
    ("it was preempted or requeued", "它被抢占或重新排队"),
    (
        r"CANCELLED AT \S+ DUE TO (?:PREEMPTION|JOB REQUEUE)",
        r"srun: .*Job step .*preempted",
        r"TERM_PREEMPT",
        r"this job is preempted",
        r"node was terminated expectedly",
        r"SIGTERM caught at ",
    ),
)
CANCELLED = Ending(
    "cancelled",
    ("it was cancelled", "它被取消"),
    (
        r"\*\*\* JOB \S+ (?:ON \S+ )?CANCELLED AT \S+ (?:\*\*\*|DUE to SIGNAL)",
        r"srun: (?:sending Ctrl-C to|forcing job termination)",
        r"TERM_OWNER",
    ),
    restarts=False,
)
ENDINGS = (TIME_LIMIT, PREEMPTED, CANCELLED)
