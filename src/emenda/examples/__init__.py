"""Small example inputs. Each module has `prepare(folder)`, which writes them and returns the command's arguments."""
