# The cancellation policy of tau2-bench's airline, whose clock stands at 15:00 on 15 May 2024.
rules:
  - name: cancel-only-if-eligible
    step: tool:cancel_reservation
    requires:
      step: tool:get_reservation_details
      same: [reservation_id]
      when: result.cabin == "business" || result.insurance == "yes" || result.created_at >= "2024-05-14T15:00:00"
    message: Only business, insured and day-old bookings can be cancelled. Look the reservation up first.
  - name: cancel-nothing-flown
    step: tool:cancel_reservation
    not_after:
      step: tool:get_reservation_details
      same: [reservation_id]
      when: result.flights.exists(flight, flight.date < "2024-05-15")
    message: Part of this trip has been flown. Hand the conversation over.
  - name: cancel-on-a-yes
    step: tool:cancel_reservation
    requires:
      user: text.matches("(?i)\\b(yes|confirm|proceed|go ahead)")
    action: mark
