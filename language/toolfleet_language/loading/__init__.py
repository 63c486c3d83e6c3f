"""From what the files say to a bundle: references are followed, and spellings, defaults and precedence settled."""
