"""Pictures, texts and models shared by several tabs."""
