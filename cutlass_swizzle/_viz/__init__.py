"""Pictures of schedules and layouts."""
