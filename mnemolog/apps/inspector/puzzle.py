"""What `demo --serve` leaves for its visitor to find: a wrong memory, and the reads it misled."""

from mnemolog import Space

QUESTION = "Do I have any food allergies?"


def mislead(user: Space) -> None:
    user.save("Ines has no food allergies.", id="allergies", source="signup-form")
    user.working.create_task("book_restaurant", id="dinner-in-bergen", conversation="conference")
    user.working.update_task_status("dinner-in-bergen", "running", current_step="check the menu")
    user.search(QUESTION)
    user.build_context(
        "conference", message=QUESTION, system="You are Ines's assistant.", budget=400
    )
