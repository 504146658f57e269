"""What the service tests share. The processes of slots import it too."""
