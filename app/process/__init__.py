"""What every process has: its runtime, its log, its heap and its lifetime."""
