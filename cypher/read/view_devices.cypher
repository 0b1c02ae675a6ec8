// The devices that have sat in each place, newest first.
UNWIND $keys AS key
MATCH (:Part {cluster: $cluster, name: key})<-[stay:INSTALLED_IN]-(device:Device)
RETURN key, device.id AS id, device.serial AS serial, nullIf(stay.from, 0) AS since,
  stay.until AS until
ORDER BY stay.from DESC
