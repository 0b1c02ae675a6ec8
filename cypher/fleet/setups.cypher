// Every firmware, driver, model and rack that each host has had, and when.
MATCH (setup:Fleet {cluster: $cluster}) WHERE setup.name STARTS WITH 'setup/'
RETURN setup {.*} AS setup
