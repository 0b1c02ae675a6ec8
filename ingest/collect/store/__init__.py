"""What a store with the query API of Prometheus knows besides its series: hosts and jobs."""
