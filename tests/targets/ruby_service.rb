# Keeps a large string twenty times a second.
KEPT = []

class Till
  def print_receipt
    # Enough instructions to need the second part of the table of lines.
    total = [1, 2, 3].sum + [4, 5, 6].sum + [7, 8, 9].sum + [1, 2, 3].min + [4, 5, 6].max + KEPT.size
    total += KEPT.size + KEPT.size + KEPT.size + KEPT.size + KEPT.size + KEPT.size + KEPT.size
    KEPT << 'x' * (20_000 + total % 2) # allocates
  end
end

def serve(till)
  1.times { till.print_receipt }
end

puts 'ready'
$stdout.flush
Thread.new do
  6000.times do
    serve(Till.new)
    sleep 0.05
  end
end.join
