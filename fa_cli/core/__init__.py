"""The mathematics: arrays and a Generator in, frozen dataclasses out. No names, no printing."""
