"""From a snapshot to a plan: which nodes to launch for the pending pods. No I/O."""
