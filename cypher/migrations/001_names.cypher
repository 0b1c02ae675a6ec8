// A name is unique within its cluster. Each constraint is also the index that finds the node.
CREATE CONSTRAINT cluster_name IF NOT EXISTS
FOR (n:Cluster) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT part_name IF NOT EXISTS
FOR (n:Part) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT job_name IF NOT EXISTS
FOR (n:Job) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT attempt_name IF NOT EXISTS
FOR (n:Attempt) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT communicator_name IF NOT EXISTS
FOR (n:Communicator) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT device_name IF NOT EXISTS
FOR (n:Device) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT finding_name IF NOT EXISTS
FOR (n:Finding) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT event_name IF NOT EXISTS
FOR (n:Event) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT incident_name IF NOT EXISTS
FOR (n:Incident) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT action_name IF NOT EXISTS
FOR (n:Action) REQUIRE (n.cluster, n.name) IS UNIQUE;
CREATE CONSTRAINT fleet_name IF NOT EXISTS
FOR (n:Fleet) REQUIRE (n.cluster, n.name) IS UNIQUE;

// Walks start from the few anomalous parts.
CREATE INDEX anomalous_cluster IF NOT EXISTS FOR (n:Anomalous) ON (n.cluster);

// The parts that people ask for by label. Each index slows loading, so the rest are found as `Part`.
CREATE INDEX rack_name IF NOT EXISTS FOR (n:Rack) ON (n.cluster, n.name);
CREATE INDEX host_name IF NOT EXISTS FOR (n:Host) ON (n.cluster, n.name);
CREATE INDEX gpu_name IF NOT EXISTS FOR (n:Gpu) ON (n.cluster, n.name);
CREATE INDEX nic_name IF NOT EXISTS FOR (n:Nic) ON (n.cluster, n.name);
CREATE INDEX nvlink_domain_name IF NOT EXISTS FOR (n:NvlinkDomain) ON (n.cluster, n.name);
CREATE INDEX switch_name IF NOT EXISTS FOR (n:Switch) ON (n.cluster, n.name);
CREATE INDEX link_name IF NOT EXISTS FOR (n:Link) ON (n.cluster, n.name);

// Statements for Neo4j Browser take a job's id without its cluster.
CREATE INDEX job_id IF NOT EXISTS FOR (n:Job) ON (n.id);
