<?php
// Keeps a block twenty times a second. With USE_ZEND_ALLOC=0 it comes from malloc.
class Till {
    public array $kept = [];

    function print_receipt() {
        $this->kept[] = str_repeat('x', 20000); // allocates
    }
}

function serve(Till $till) {
    array_map(fn () => $till->print_receipt(), [1]);
}

$till = new Till();
echo "ready\n";
for ($beat = 0; $beat < 6000; $beat++) {
    serve($till);
    usleep(50000);
}
