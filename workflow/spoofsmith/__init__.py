"""Turn a speech corpus into a benchmark for deepfake detection and spoofing-robust speaker verification."""
