#pragma once

namespace meshplan {}
