from graphsvc.graph.join import lookup
from graphsvc.graph.join.attempts import Attempt
from graphsvc.graph.join.fabric import Fabric
from graphsvc.graph.join.hardware import Hardware
from graphsvc.graph.join.job_facts import JobFacts
from graphsvc.graph.join.placement import place
from graphsvc.model.records import Allocation, CableEnd, PartRef, Records, SwitchRecord
from support.topology import cable, port


def test_a_switch_is_found_by_the_address_that_lldp_gave():
    hardware, scraped = Hardware(), PartRef("port", "192.0.2.7", "swp1")
    lookup.learn(hardware, scraped)  # the counters may come before the cabling
    cables = [cable(CableEnd("nic", "n1", "eth2"), port("leaf1", "swp1"), "ethernet")]
    switches = [SwitchRecord("leaf1", facts={"address": "192.0.2.7"})]
    Fabric(hardware).rewire(Records(switches=switches, cables=cables), 0)
    assert lookup.find(hardware, scraped) == "port/leaf1/swp1"


def test_the_inventory_says_which_gpus_slurms_indexes_mean():
    hardware = Hardware()
    hardware.host("n1").facts = {"slurm_gpu_order": "2 3 0 1"}
    ranks = place(hardware, Attempt("7", 0, allocations=(Allocation("n1", (0, 1)),)), JobFacts())
    assert [rank.gpu.name for rank in ranks.values()] == ["gpu/n1/2", "gpu/n1/3"]
