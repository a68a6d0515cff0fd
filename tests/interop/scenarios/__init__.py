"""What tools/scenarios runs: Rookery and ZooKeeper go through the same trouble, and their outcomes are compared."""
