"""What is proposed, and who may let it run."""

import pytest

from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.service.remediation import Caller, RefusedError, Remediation
from support.action_site import AUTOMATIC, PERSON, UPLINK, ActionSite, approve_first, proposed


def test_only_the_root_is_drained_and_the_blast_radius_is_shown(site):
    drain, requeue = proposed(site.remediation(), site.fault("gpu/n1/0"))
    assert (drain.verb, drain.hosts, requeue.verb, requeue.job) == ("drain", ["n1"], "requeue", "1")
    assert (drain.blast.gpus, drain.blast.domains) == (2, {"nvlink/block0": ["n1"]})
    assert (drain.blast.exposed_jobs, requeue.blast.interrupted_jobs) == (["1"], ["1"])
    assert site.slurm["changes"] == []


@pytest.mark.parametrize(
    ("fault", "verbs", "note"),
    [
        ({"root": "host/n1", "kind": "input_stall"}, [], "No hardware is blamed"),
        ({"root": "job/1", "kind": "unexplained"}, [], "No hardware is blamed"),
        ({"root": "rank/1/0", "kind": "slow_rank", "exclude_hosts": ["n1"]}, ["requeue"], ""),
        ({"root": UPLINK, "kind": "link_errors"}, [], "No hook"),
        ({"root": "link/leaf0:0--n1:mlx5_0", "kind": "link_flap"}, ["drain", "requeue"], ""),
        ({"root": "gpu/n1/0", "kind": "sdc", "state": "corrupt"}, ["drain"], "choose a checkpoint"),
        ({"root": "gpu/n1/0", "state": "slow", "advice": "wait"}, ["drain"], "left running"),
        ({"root": "gpu/n1/0", "state": "healthy"}, ["drain"], ""),
    ],
)
def test_the_smallest_fitting_action_is_proposed(site, fault, verbs, note):
    proposal = site.remediation().propose(site.fault(**fault), PERSON)
    assert [action.verb for action in proposal.actions] == verbs
    assert note in proposal.note


def test_proposing_again_adds_nothing(site):
    remediation, incident = site.remediation(), site.fault("gpu/n1/0")
    first = proposed(remediation, incident)
    remediation.attend()
    assert proposed(site.remediation(), incident) == first
    assert len(remediation.actions()) == 2


def test_a_dry_run_is_the_default(site):
    remediation = site.remediation(policy=AUTOMATIC, dry_run=True)
    site.fault("gpu/n1/0")
    remediation.attend()
    assert [action.state for action in remediation.actions()] == ["rehearsed"] * 2
    assert site.slurm["changes"] == []
    assert Remediation(site.database, site.cluster).dry_run


def test_a_snapshot_runs_nothing_whatever_the_settings(database, cluster, tmp_path):
    site = ActionSite(database, cluster, tmp_path, live=False)
    remediation, incident = site.remediation(policy=AUTOMATIC), site.fault("gpu/n1/0")
    remediation.attend()
    assert approve_first(remediation, incident, override=True).state == "rehearsed"
    assert site.slurm["changes"] == []


def test_nothing_runs_without_approval_or_policy(site):
    remediation = site.remediation()
    site.fault("gpu/n1/0")
    remediation.attend()
    assert [action.state for action in remediation.actions()] == ["proposed"] * 2
    assert site.slurm["changes"] == []


def test_the_policy_goes_by_kind_and_confidence(site):
    site.fault("gpu/n1/0", confidence=0.6)
    site.fault("gpu/n2/0", "gpu_thermal", job="2")
    site.fault("gpu/n3/0", job="3")
    site.remediation(policy=AUTOMATIC).attend()
    assert site.drained == ["n3"]
    assert site.slurm["changes"][1:] == [
        ["requeue", "3"],
        ["update", "jobid=3", "excnodelist=n3"],
        ["update", "jobid=3", "starttime=now+2"],
    ]


@pytest.mark.parametrize("channel", ["assistant", "mcp"])
def test_a_model_executes_only_where_the_policy_names_its_channel(site, channel):
    model, remediation = Caller("a model", channel), site.remediation(policy=AUTOMATIC)
    drain, requeue = remediation.propose(site.fault("gpu/n1/0"), model).actions
    assert "a person must approve" in remediation.approve(drain.id, model).blocked
    for deed in (
        lambda: remediation.approve(drain.id, model, override=True),
        lambda: remediation.reject(drain.id, model),
        lambda: remediation.reset_breaker(model),
    ):
        with pytest.raises(RefusedError, match="only a person"):
            deed()
    assert site.drained == []
    granting = site.remediation(policy=[{"kinds": ["gpu_failure"], "channels": [channel]}])
    assert granting.approve(drain.id, model).state == "done"
    assert granting.approve(requeue.id, model).state == "proposed"


def test_a_rejection_stands_until_a_person_proposes_again(site):
    remediation, incident = site.remediation(policy=AUTOMATIC), site.fault("gpu/n1/0")
    drain = proposed(remediation, incident)[0]
    remediation.reject(drain.id, PERSON, "it is being looked at")
    remediation.attend()
    assert site.slurm["changes"] == []
    with pytest.raises(RefusedError, match="rejected"):
        remediation.approve(drain.id, PERSON)
    assert approve_first(remediation, incident).state == "done"


def test_an_action_is_an_audited_node(site):
    done = approve_first(site.remediation(), site.fault("gpu/n1/0"))
    assert [(entry.who, entry.event) for entry in done.log] == [
        ("on-call", event) for event in ("proposed", "approved", "done")
    ]
    rows = site.database.run(
        "MATCH (a:Action {cluster: $cluster, state: 'done'})-[:ANSWERS]->()-[:CAUSED_BY]->(root) "
        "RETURN a.name AS name, a.hosts AS hosts, root.name AS root",
        {"cluster": site.cluster},
    )
    assert rows == [{"name": f"action/{done.id}", "hosts": ["n1"], "root": "gpu/n1/0"}]


def test_what_does_not_exist_is_named(site):
    remediation = site.remediation()
    with pytest.raises(NotFoundError, match="no action 'x'"):
        remediation.approve("x", PERSON)
    with pytest.raises(NotFoundError, match="no incident 'x'"):
        remediation.propose("x", PERSON)
    with pytest.raises(InputError, match="'over' is not one of"):
        remediation.actions(states=["over"])
