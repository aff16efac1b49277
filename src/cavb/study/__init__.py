"""The rolling study: its plan, its schedule, and the stages that each model goes through."""
