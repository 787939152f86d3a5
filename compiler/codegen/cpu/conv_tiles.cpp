#include "compiler/codegen/cpu/conv_tiles.h"

#include <numeric>

using namespace mlir;

namespace tb::cpu {
namespace {

/// Starting a tile (streaming in its filter, mostly) costs about as much as this many pixels.
constexpr int64_t kTileOverheadPixels = 8;

/// A tile reads a block of each pixel's channels, and the hardware does not foresee the jump to the
/// next pixel. This is how many elements ahead to prefetch, in a tensor with `channels`.
int64_t lookAhead(const Blocks& block, int64_t channels) {
  constexpr int64_t kElementsInFlight = 1024;
  return llvm::divideCeilSigned(kElementsInFlight, block.largest()) * channels;
}

/// Whether the input at `position` exists. Null if that holds for every position of a patch.
Value isInside(CodeBuilder& code, const ConvAxis& axis, Value position) {
  int64_t last = (axis.patchSize(axis.outputs) - 1) * axis.spacing() - axis.padding;
  return axis.padding <= 0 && last < axis.inputs ? Value() : code.below(position, axis.inputs);
}

} // namespace

int64_t ConvAxis::spacing() const { return taps == 1 ? stride : std::gcd(stride, dilation); }

ConvGeometry ConvGeometry::of(PackedConvOp conv) {
  ArrayRef<int64_t> input = shapeOf(conv.getInput());
  ArrayRef<int64_t> filter = shapeOf(conv.getFilter());
  ArrayRef<int64_t> output = shapeOf(conv);
  auto axis = [&](int i) {
    return ConvAxis{input[1 + i],         output[1 + i],          filter[2 + i],
                    conv.getStrides()[i], conv.getDilations()[i], conv.getPadding()[i]};
  };
  return {input[0], axis(0), axis(1), filter[0], filter[4], output[3] / filter[0]};
}

ConvGeometry ConvGeometry::of(ConvFilterGradOp grad) {
  ArrayRef<int64_t> input = shapeOf(grad.getInput());
  ArrayRef<int64_t> filter = shapeOf(grad);
  ArrayRef<int64_t> output = shapeOf(grad.getOutput());
  auto axis = [&](size_t i) {
    return ConvAxis{input[1 + i],         output[1 + i],          filter[2 + i],
                    grad.getStrides()[i], grad.getDilations()[i], grad.getPadding()[2 * i]};
  };
  return {input[0], axis(0), axis(1), grad.getGroups(), filter[1], filter[0] / grad.getGroups()};
}

PixelTiles PixelTiles::choose(const ConvGeometry& conv, int64_t limit, int64_t unit) {
  int64_t height = conv.rows.outputs;
  int64_t width = conv.columns.outputs;
  auto tilesOf = [&](int64_t rows) {
    return PixelTiles{Blocks::atMost(conv.images, rows / height), Blocks::atMost(height, rows),
                      width};
  };
  auto cost = [&](const PixelTiles& tiles) {
    int64_t waste = (unit - tiles.pixelsPerTile() % unit) % unit;
    return tiles.count() * (waste + kTileOverheadPixels);
  };
  PixelTiles best = tilesOf(1);
  for (int64_t rows = 2; rows * width <= limit; ++rows)
    if (cost(tilesOf(rows)) < cost(best))
      best = tilesOf(rows);
  return best;
}

PixelTile::PixelTile(KernelBuilder& kernel, const PixelTiles& tiles, Value number)
    : kernel_(kernel), tiles_(tiles),
      images_(kernel.block(tiles.images, kernel.code().div(number, tiles.rows.count()))),
      rows_(kernel.block(tiles.rows, kernel.code().rem(number, tiles.rows.count()))) {}

void PixelTile::forEachVector(Value group, int64_t groups, const Block& channels,
                              Visitor visit) const {
  CodeBuilder& code = kernel_.code();
  CoordMath& math = kernel_.math();
  int64_t groupChannels = channels.blocks.size;
  Value first =
      code.mul(code.add(code.mul(images_.begin, tiles_.rows.size), rows_.begin), tiles_.columns);
  code.loop(pixelCount(), [&](Value pixel) {
    Coord outputPixel{code.add(first, pixel)};
    Coords coords =
        math.unflatten(outputPixel, {tiles_.images.size, tiles_.rows.size, tiles_.columns});
    kernel_.forEachVector(channels, [&](Coord channel, Value mask) {
      Coord outputChannel =
          groups == 1 ? channel : math.add(math.mul({group}, groupChannels), channel);
      Point point{coords, math.add(math.mul(outputPixel, groups * groupChannels), outputChannel),
                  mask, lookAhead(channels.blocks, groups * groupChannels)};
      point.coords.push_back(outputChannel);
      visit(point, pixel, channel);
    });
  });
}

Patch::Patch(const ConvGeometry& conv, const PixelTiles& tiles, int64_t pixelStride)
    : conv_(conv), tiles_(tiles), pixelStride_(pixelStride),
      rowStride_(conv.columns.patchSize(tiles.columns) * pixelStride),
      imageStride_(conv.rows.patchSize(tiles.rows.blockSize) * rowStride_) {}

int32_t Patch::pixelOffset(int64_t pixel) const {
  int64_t row = pixel / tiles_.columns;
  return static_cast<int32_t>(row / tiles_.rows.blockSize * imageStride_ +
                              row % tiles_.rows.blockSize * conv_.rows.patchStride() * rowStride_ +
                              pixel % tiles_.columns * conv_.columns.patchStride() * pixelStride_);
}

SmallVector<int32_t> Patch::pixelOffsets() const {
  return llvm::map_to_vector(llvm::seq(tiles_.pixelsPerTile()),
                             [&](int64_t pixel) { return pixelOffset(pixel); });
}

int32_t Patch::tapOffset(int64_t tap) const {
  return static_cast<int32_t>(tap / conv_.columns.taps * conv_.rows.patchDilation() * rowStride_ +
                              tap % conv_.columns.taps * conv_.columns.patchDilation() *
                                  pixelStride_);
}

void Patch::fill(KernelBuilder& kernel, Value patch, Value input, const PixelTile& tile,
                 Value group, const Block& channels) const {
  CodeBuilder& code = kernel.code();
  CoordMath& math = kernel.math();
  Type element = elementType(input);
  const ConvAxis& rows = conv_.rows;
  const ConvAxis& columns = conv_.columns;

  // A masked store takes some CPUs dozens of cycles. So a ragged end spills into the next pixels,
  // which are filled later, or into the room after the last.
  auto fillPixel = [&](Value target, const Coords& coords, Value inside) {
    auto copy = [&] {
      kernel.forEachVector(channels, [&](Coord channel, Value mask) {
        Point point{.coords = coords,
                    .mask = mask,
                    .lookAhead =
                        columns.spacing() * lookAhead(channels.blocks, shapeOf(input).back())};
        point.coords.push_back(conv_.groups == 1
                                   ? channel
                                   : math.add(math.mul({group}, conv_.inputChannels), channel));
        kernel.store(target, channel, kernel.evaluate(input, point), nullptr);
      });
    };
    code.when(inside, copy, [&] {
      kernel.forEachVector(channels, [&](Coord channel, Value) {
        kernel.store(target, channel, code.zero(element), nullptr);
      });
    });
  };

  Value origin = code.advance(patch, element, code.mul(channels.begin, -1));
  Value top = code.add(code.mul(tile.rows().begin, rows.stride), -rows.padding);
  Value height =
      code.add(code.mul(code.add(tile.rows().length, -1), rows.patchStride()), rows.patchSize(1));
  code.loop(tile.images().length, [&](Value i) {
    code.loop(height, [&](Value y) {
      Value row = code.add(top, code.mul(y, rows.spacing()));
      Value rowStart = code.add(code.mul(i, imageStride_), code.mul(y, rowStride_));
      code.loop(code.index(columns.patchSize(columns.outputs)), [&](Value x) {
        Value column = code.add(code.mul(x, columns.spacing()), -columns.padding);
        fillPixel(code.advance(origin, element, code.add(rowStart, code.mul(x, pixelStride_))),
                  {{code.add(tile.images().begin, i)}, {row}, {column}},
                  code.both(isInside(code, rows, row), isInside(code, columns, column)));
      });
    });
  });
}

void writeSums(KernelBuilder& kernel, PackedConvOp conv, ResultWriter& writer, Value number,
               const PixelTile& pixels, Value group, const Block& outputs, Value sums,
               int64_t sumStride) {
  CodeBuilder& code = kernel.code();
  Type element = elementType(conv);
  int64_t groups = shapeOf(conv.getFilter()).front();
  writer.beginColumns(number, kernel.math().mul({group}, outputs.blocks.size), outputs);
  pixels.forEachVector(group, groups, outputs, [&](Point& point, Value pixel, Coord channel) {
    Value row = code.advance(sums, element, code.sub(code.mul(pixel, sumStride), outputs.begin));
    point.known[conv] = kernel.load(row, element, channel, nullptr);
    writer.writeColumns(point, channel);
  });
}

int64_t staggeredStride(int64_t size, int64_t lanes) {
  return size % (4 * lanes) == 0 ? size + 16 : size;
}

} // namespace tb::cpu
