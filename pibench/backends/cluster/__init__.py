"""Requests spread over a Ray cluster, with one worker for each device."""
