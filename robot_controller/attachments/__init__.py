"""Pictures and documents that the robot is shown: one reader per kind of file."""
