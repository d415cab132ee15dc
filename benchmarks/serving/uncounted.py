"""`plainfit`, with the counting of predictions taken out."""

from app.cli import main
from app.serving.watching import Watcher

if __name__ == "__main__":
    Watcher.count = lambda *_: None
    main()
