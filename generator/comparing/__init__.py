"""How two shapes differ, and values that show it. It judges and reports nothing."""
