"""What an unattended service needs: logs, metrics, systemd and a doctor."""
