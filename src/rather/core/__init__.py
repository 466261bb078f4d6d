"""Questions, results and their stored forms. Nothing here imports torch."""
