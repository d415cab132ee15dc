"""What an operator watches: probes, metrics and logs."""
