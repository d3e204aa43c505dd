"""Speaker verification: encoders, and the back ends that compare their embeddings."""
