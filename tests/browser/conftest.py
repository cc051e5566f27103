from tests.support.browsing import browser, page, site, user

__all__ = ["browser", "page", "site", "user"]
